const { expect } = require("chai");
const { ethers } = require("hardhat");
const { Scope, Status, THRESHOLDS, enrolled, hashOf } = require("./network");

const CHANGE = "(bytes32,address,uint16,bytes32,bytes32,uint16,uint40,uint32)";

describe("Galleries", () => {
  let network;

  beforeEach(async () => {
    network = await enrolled();
  });

  const access = (verifier = network.verifier) => network.identities.searchAccess(verifier, network.model);
  const leaving = (verifier) => [network.id, verifier, 0, ethers.ZeroHash, ethers.ZeroHash, 0, 0, 0];

  async function changes() {
    const events = await network.identities.queryFilter("GalleryChanged");
    return events.map(({ args }) => args.change.toArray());
  }

  it("records an identify consent with all that a keeper needs", async () => {
    await network.grant({ scope: Scope.BOTH });
    const { id, verifier, manifest, model, consentExpiry } = network;
    expect(await changes()).to.deep.equal([
      [id, verifier.address, 0, manifest, model, THRESHOLDS[1], consentExpiry, 1],
    ]);
    expect(await network.identities.hasJoined(id)).to.equal(true);
  });

  it("records nothing for someone who never joins", async () => {
    await network.grant();
    await network.revoke();
    await network.erase();
    expect((await access()).revision).to.equal(0);
    expect(await network.identities.hasJoined(network.id)).to.equal(false);
  });

  it("records leaving by a narrower consent, a revocation and an erase, under one running hash", async () => {
    await network.grant({ scope: Scope.BOTH });
    await network.grant({ scope: Scope.VERIFY });
    await network.grant({ scope: Scope.IDENTIFY });
    await network.revoke();
    await network.erase();
    const all = await changes();
    const left = [network.verifier.address, network.verifier.address, ethers.ZeroAddress].map(leaving);
    expect([all[1], all[3], all[4]]).to.deep.equal(left);
    const history = all.reduce((before, change) => hashOf(["bytes32", CHANGE], [before, change]), ethers.ZeroHash);
    expect((await access()).slice(2)).to.deep.equal([5, history, 3600]);
  });

  it("lets only an active verifier search", async () => {
    expect((await access()).status).to.equal(Status.ALLOWED);
    expect((await access(network.stranger)).status).to.equal(Status.VERIFIER_SUSPENDED);
  });
});
