const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { THRESHOLDS, Scope, Status, Waive, consented } = require("./network");

describe("Identities", () => {
  let network;

  beforeEach(async () => (network = await consented()));

  it("tells a keeper everything that a check needs in one call", async () => {
    expect(await network.access()).to.deep.equal({
      status: Status.ALLOWED,
      time: await time.latest(),
      holder: network.holder.address,
      committee: 0,
      manifest: network.manifest,
      model: network.model,
      threshold: THRESHOLDS[1],
      waivers: Waive.NONE,
      hourlyLimit: 20,
      nonce: 1,
    });
  });

  it("dates its refusal of an unknown enrollment, so that a stale node shows", async () => {
    const access = await network.access({ enrollment: ethers.ZeroHash });
    expect([access.status, access.time]).to.deep.equal([Status.NOT_ENROLLED, await time.latest()]);
  });

  it("refuses a verifier that has no consent", async () => {
    expect(await network.status({ verifier: network.otherVerifier })).to.equal(Status.NO_CONSENT);
  });

  for (const [name, scope] of Object.entries(Scope)) {
    it(`allows a consent with scope ${name} exactly the purposes that it names`, async () => {
      await network.grant({ scope });
      const allowed = scope === Scope.BOTH ? Object.values(Scope) : [scope];
      for (const asked of [0, 1, 2, 3, 4, 255]) {
        expect(await network.status({ scope: asked })).to.equal(
          allowed.includes(asked) ? Status.ALLOWED : Status.NO_CONSENT,
        );
      }
    });
  }

  it("ends a consent and an enrollment in the very second of their expiry", async () => {
    for (const [second, status] of [
      [network.consentExpiry - 1, Status.ALLOWED],
      [network.consentExpiry, Status.CONSENT_EXPIRED],
      [network.enrollmentExpiry - 1, Status.CONSENT_EXPIRED],
      [network.enrollmentExpiry, Status.ENROLLMENT_EXPIRED],
    ]) {
      await time.increaseTo(second);
      expect(await network.status()).to.equal(status);
    }
  });

  it("gives the most lasting reason when several apply", async () => {
    for (const [step, status] of [
      [() => network.nodes.suspendVerifier(network.verifier, true), Status.VERIFIER_SUSPENDED],
      [() => time.increaseTo(network.consentExpiry), Status.CONSENT_EXPIRED],
      [() => network.revoke(), Status.REVOKED],
      [() => time.increaseTo(network.enrollmentExpiry), Status.ENROLLMENT_EXPIRED],
      [() => network.erase(), Status.ERASED],
    ]) {
      await step();
      expect(await network.status()).to.equal(status);
    }
  });

  it("asks for every factor again when the service stops allowing a waiver", async () => {
    await network.grant({ waivers: Waive.KEY, approver: network.verifier });
    expect((await network.access()).waivers).to.equal(Waive.KEY);
    await network.nodes.connect(network.verifier).setAllowances(1 << Waive.PHRASE);
    const { status, waivers } = await network.access();
    expect([status, waivers]).to.deep.equal([Status.ALLOWED, Waive.NONE]);
  });
});
