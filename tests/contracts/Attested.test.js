const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { withVault, Factors, Outcome, keepers, recipient, LARGE } = require("./attestations");
const { Status, enrollmentId } = require("./network");
const { refused } = require("./refusal");

describe("an attestation", () => {
  let network;
  const refuses = (attestation, ...error) => refused(network.use(attestation), network.vault, ...error);
  const notApproved = (attestation) => refuses(attestation, "NotApprovedByHolder", network.holder.address);
  beforeEach(async () => (network = await withVault()));

  it("works once, even with other keepers' signatures the second time", async () => {
    const [first, second] = [await network.attest(), await network.attest({ signers: keepers.slice(2, 5) })];
    await expect(network.use(first)).to.emit(network.vault, "AttestationUsed").withArgs(first.attempt);
    await refuses(first, "AttestationAlreadyUsed", first.attempt);
    await refuses(second, "AttestationAlreadyUsed", first.attempt);
  });

  it("works with every keeper's signature in any order, and without the phrase", async () => {
    await network.use(await network.attest({ signers: keepers.slice(0, 5).reverse() }));
    await network.use(await network.attest({ decision: { factors: Factors.KEY } }));
    expect(await ethers.provider.getBalance(recipient)).to.equal(2n * LARGE);
  });

  it("works until its expiry and no later", async () => {
    const expiry = (await time.latest()) + 100;
    const [first, second] = await Promise.all(
      ["first", "second"].map((name) => network.attest({ attempt: { expiry, nonce: ethers.id(name) } })),
    );
    await time.setNextBlockTimestamp(expiry);
    await network.use(first);
    await refuses(second, "AttestationExpired", expiry);
    await notApproved({ ...second, expiry: expiry + 100 });
  });

  it("is refused for another action", async () => {
    await notApproved(await network.attest({ amount: LARGE - 1n }));
    await notApproved(await network.attest({ to: network.stranger.address }));
  });

  it("is refused when a sign-in named the bare action", async () => {
    await notApproved(await network.attest({ attempt: { action: await network.vault.actionFor(recipient, LARGE) } }));
  });

  it("is refused for another chain, contract or network", async () => {
    await notApproved(await network.attest({ domain: { chainId: 1 } }));
    await notApproved(await network.attest({ act: { target: (await network.deployVault()).target } }));
    await notApproved(await network.attest({ domain: { verifyingContract: network.nodes.target } }));
  });

  it("is refused from another verifier that the holder consented to", async () => {
    const verifier = network.otherVerifier.address;
    await network.grant({ verifier });
    await notApproved(await network.attest({ attempt: { verifier } }));
  });

  it("is refused for another key's enrollment, and for a thief's voice enrolled with the stolen key", async () => {
    for (const by of [network.stranger, network.holder]) {
      const nonce = ethers.id("another enrollment");
      const enrollment = enrollmentId(by.address, nonce);
      await network.enroll({ by, holder: by.address, nonce });
      await network.grant({ by, enrollment });
      await notApproved(await network.attest({ by, attempt: { enrollment } }));
    }
  });

  it("is refused without the holder's signature", async () => {
    await notApproved(await network.attest({ by: network.stranger }));
    await notApproved({ ...(await network.attest()), holderSignature: "0x" });
  });

  it("is refused for a voice-only check, and when the service holds the key", async () => {
    for (const factors of [Factors.PHRASE, Factors.KEY | Factors.HOSTED]) {
      const attestation = await network.attest({ decision: { factors } });
      await refuses(attestation, "HoldersKeyNotChecked", factors);
      await refuses({ ...attestation, factors: Factors.KEY }, "NotSignedByKeeper", 0);
    }
  });

  it("is refused when the keepers rejected the voice, or accepted another attempt", async () => {
    await refuses(await network.attest({ decision: { outcome: Outcome.REJECTED } }), "NotSignedByKeeper", 0);
    await refuses(await network.attest({ decision: { attempt: ethers.id("another") } }), "NotSignedByKeeper", 0);
  });

  it("is refused with too few keepers, a repeated keeper, or a keeper of another committee", async () => {
    const [first, second, outsider] = [keepers[0], keepers[4], keepers[5]];
    await network.nodes.admitKeeper(outsider, "0x01");
    await network.nodes.formCommittee(1, keepers.slice(1, 6));
    await refuses(await network.attest({ signers: [first, second] }), "TooFewKeepers", 3);
    await refuses(await network.attest({ signers: [first, second, first] }), "RepeatedKeeper", first.address);
    await refuses(await network.attest({ signers: [first, second, outsider] }), "NotSignedByKeeper", 2);
  });

  it("needs five keepers of a committee that tolerates two dishonest keepers", async () => {
    const [nine, nonce] = [keepers.slice(5), ethers.id("with nine keepers")];
    const enrollment = enrollmentId(network.holder.address, nonce);
    for (const keeper of nine) await network.nodes.admitKeeper(keeper, "0x01");
    await network.nodes.formCommittee(2, nine);
    await network.enroll({ nonce, committee: 1 });
    await network.grant({ enrollment });
    const vault = await network.deployVault({ enrollment });
    const options = { act: { target: vault.target }, attempt: { enrollment } };
    const use = async (count) =>
      vault.withdrawByVoice(recipient, LARGE, await network.attest({ ...options, signers: nine.slice(0, count) }));
    await refused(use(4), vault, "TooFewKeepers", 5);
    await expect(use(5)).to.changeEtherBalance(recipient, LARGE);
  });

  it("is refused once the consent is revoked, and still when it is granted again", async () => {
    const attestation = await network.attest();
    await network.revoke();
    await refuses(attestation, "ConsentNotLive", Status.REVOKED);
    await network.grant();
    await refuses(attestation, "ConsentChanged", 3);
    await refuses({ ...attestation, consent: 3 }, "NotSignedByKeeper", 0);
    await expect(network.use(await network.attest())).to.changeEtherBalance(recipient, LARGE);
  });

  it("is refused once the verifier is suspended or the enrollment erased", async () => {
    const attestation = await network.attest();
    await network.nodes.suspendVerifier(network.verifier, true);
    await refuses(attestation, "ConsentNotLive", Status.VERIFIER_SUSPENDED);
    await network.erase();
    await refuses(attestation, "ConsentNotLive", Status.ERASED);
  });
});
