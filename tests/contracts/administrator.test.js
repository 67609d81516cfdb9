const { expect } = require("chai");
const { ethers } = require("hardhat");
const { DESCRIPTION, THRESHOLDS, Status, addresses, consented } = require("./network");
const { refused } = require("./refusal");

describe("The administrator", () => {
  let network, administrator, identities, nodes, keepers;

  beforeEach(async () => {
    network = await consented();
    ({ administrator, identities, nodes, keepers } = network);
    network.identities = identities.connect(administrator);
  });

  afterEach(() => (network.identities = identities));

  // A new way to change state fails here until someone has weighed it against the tests below.
  it("has only these functions to work with", () => {
    const writers = (contract) =>
      contract.interface.fragments.filter((part) => part.type === "function" && !part.constant).map(({ name }) => name);
    expect(writers(network.models)).to.have.members(["publish", "bind"]);
    expect(writers(identities)).to.have.members(["enroll", "appoint", "erase", "grant", "revoke"]);
    expect(writers(nodes)).to.have.members([
      ...["admitKeeper", "retireKeeper", "formCommittee", "admitVerifier", "suspendVerifier", "setAllowances"],
      ...["transferOwnership", "acceptOwnership", "renounceOwnership"],
    ]);
  });

  it("cannot grant a consent, even to a verifier of their own", async () => {
    await nodes.admitVerifier(administrator, 0xff);
    const grant = network.grant({ verifier: administrator.address, by: administrator, approver: administrator });
    await refused(grant, identities, "InvalidSignature", network.holder);
    expect(await network.status({ verifier: administrator })).to.equal(Status.NO_CONSENT);
  });

  it("cannot revive a revoked consent by resuming its verifier", async () => {
    await network.revoke();
    await nodes.suspendVerifier(network.verifier, true);
    await nodes.suspendVerifier(network.verifier, false);
    expect(await network.status()).to.equal(Status.REVOKED);
  });

  it("cannot revoke, erase or appoint a guardian", async () => {
    await refused(network.revoke({ by: administrator }), identities, "NotHolderOrGuardian", administrator);
    await refused(network.erase({ by: administrator }), identities, "NotHolderOrGuardian", administrator);
    await refused(network.appoint({ by: administrator }), identities, "InvalidSignature", network.holder);
  });

  it("cannot change a threshold by publishing the model again with a lower one", async () => {
    await network.models.publish(DESCRIPTION, [1, 2, 3]);
    const { model, threshold } = await network.access();
    expect([model, threshold]).to.deep.equal([network.model, THRESHOLDS[1]]);
  });

  it("cannot change which waivers a service allows", async () => {
    await refused(nodes.setAllowances(0xff), nodes, "NotAVerifier", administrator);
    await refused(nodes.admitVerifier(network.verifier, 0xff), nodes, "AlreadyAdmitted", network.verifier);
  });

  it("cannot swap a keeper's keys, even after retiring it", async () => {
    await refused(nodes.admitKeeper(keepers[0], "0x01"), nodes, "AlreadyAdmitted", keepers[0]);
    await nodes.retireKeeper(keepers[0]);
    await refused(nodes.admitKeeper(keepers[0], "0x01"), nodes, "AlreadyAdmitted", keepers[0]);
    expect(await nodes.keeperAt(keepers[0])).to.deep.equal([ethers.keccak256(ethers.id(keepers[0])), true]);
  });

  it("cannot move an enrollment to other keepers by replacing all of them", async () => {
    const replacements = addresses("replacement", 5);
    for (const keeper of keepers) await nodes.retireKeeper(keeper);
    for (const keeper of replacements) await nodes.admitKeeper(keeper, "0x01");
    await nodes.formCommittee(1, replacements);
    const { status, committee, manifest } = await network.access();
    expect([status, manifest]).to.deep.equal([Status.ALLOWED, network.manifest]);
    expect((await nodes.committeeAt(committee)).keepers).to.deep.equal(keepers);
  });
});
