const { expect } = require("chai");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { THRESHOLDS, Scope, Status, Waive, consented, enrolled } = require("./network");
const { refused } = require("./refusal");

describe("Consents", () => {
  let network, identities, id, verifier;

  const startFrom = (fixture) =>
    beforeEach(async () => {
      network = await fixture();
      ({ identities, id, verifier } = network);
    });
  const granted = (options) => expect(network.grant(options)).to.emit(identities, "ConsentGranted");

  describe("a first grant", () => {
    startFrom(enrolled);

    it("records the terms, and needs no approval however weak they are", async () => {
      const expiry = network.enrollmentExpiry;
      const terms = { scope: Scope.BOTH, waivers: Waive.PHRASE, strictness: 0, hourlyLimit: 300, expiry };
      await granted(terms).withArgs(id, verifier, THRESHOLDS[0], network.model);
      expect(await identities.consentOf(id, verifier)).to.deep.equal([...Object.values(terms), 1, false]);
    });

    for (const [fault, terms] of Object.entries({
      "an empty scope": { scope: 0 },
      "an unknown scope": { scope: 4 },
      "an unknown waiver": { waivers: 4 },
      "an hourly limit of zero": { hourlyLimit: 0 },
      "an hourly limit above the cap": { hourlyLimit: 301 },
    })) {
      it(`cannot have ${fault}`, () => refused(network.grant(terms), identities, "InvalidTerms"));
    }

    it("cannot be expired already, or outlast its enrollment", async () => {
      const now = (await time.latest()) + 10;
      await time.setNextBlockTimestamp(now);
      for (const expiry of [now, network.enrollmentExpiry + 1]) {
        await refused(network.grant({ expiry }), identities, "InvalidExpiry", expiry);
      }
    });

    it("cannot name a threshold that the model lacks", async () => {
      await refused(network.grant({ strictness: 3 }), network.models, "UnknownThreshold", 3);
    });

    it("cannot go to a stranger, a keeper or a suspended verifier", async () => {
      await network.nodes.suspendVerifier(verifier, true);
      for (const address of [network.stranger.address, network.keepers[0], verifier.address]) {
        await refused(network.grant({ verifier: address }), identities, "VerifierNotActive", address);
      }
    });

    it("can waive only what the service allows", async () => {
      await refused(network.grant({ waivers: Waive.BOTH }), identities, "WaiversNotAllowed", Waive.BOTH);
      await network.nodes.connect(verifier).setAllowances(1 << Waive.BOTH);
      await granted({ waivers: Waive.BOTH });
    });

    it("cannot skip ahead in the sequence of nonces", async () => {
      await refused(network.grant({ nonce: 1 }), identities, "InvalidNonce", 0);
    });
  });

  describe("a later grant", () => {
    startFrom(consented);
    const needsApproval = (options) => refused(network.grant(options), identities, "WeakeningNeedsApproval");

    for (const [change, terms] of Object.entries({
      "waive the key": { waivers: Waive.KEY },
      "waive the phrase": { waivers: Waive.PHRASE },
      "lower the threshold": { strictness: 0 },
      "raise the hourly limit": { hourlyLimit: 21 },
    })) {
      it(`needs the verifier's approval to ${change}, and none to go back`, async () => {
        await needsApproval(terms);
        await granted({ ...terms, approver: verifier });
        await granted();
      });
    }

    it("needs no approval to extend the consent or change its scope", async () => {
      await granted({ scope: Scope.BOTH, expiry: network.enrollmentExpiry });
    });

    it("needs approval to trade one waiver for the other", async () => {
      await network.grant({ waivers: Waive.PHRASE, approver: verifier });
      await granted({ waivers: Waive.PHRASE });
      await needsApproval({ waivers: Waive.KEY });
    });

    it("still needs approval after the consent is revoked", async () => {
      await network.revoke();
      await needsApproval({ strictness: 0 });
    });

    it("still needs approval after the consent expires", async () => {
      await time.increaseTo(network.consentExpiry);
      await needsApproval({ strictness: 0, expiry: network.enrollmentExpiry });
    });

    it("takes approval from nobody but that verifier", async () => {
      for (const approver of [network.holder, network.otherVerifier, network.administrator]) {
        await needsApproval({ strictness: 0, approver });
      }
    });

    it("takes no approval that was given for other terms or an earlier nonce", async () => {
      await needsApproval({ waivers: Waive.KEY, approver: verifier, approved: { waivers: Waive.PHRASE } });
      await needsApproval({ waivers: Waive.KEY, approver: verifier, approved: { nonce: 0 } });
    });

    it("cannot be made by the verifier alone", async () => {
      const grant = network.grant({ by: verifier, approver: verifier });
      await refused(grant, identities, "InvalidSignature", network.holder);
    });
  });

  describe("revoking", () => {
    startFrom(consented);

    it("ends one verifier's consent and no other's", async () => {
      const other = { verifier: network.otherVerifier.address };
      await network.grant(other);
      await expect(network.revoke()).to.emit(identities, "ConsentRevoked").withArgs(id, verifier);
      expect([await network.status(), await network.status(other)]).to.deep.equal([Status.REVOKED, Status.ALLOWED]);
    });

    it("works while the verifier is suspended", async () => {
      await network.nodes.suspendVerifier(verifier, true);
      await expect(network.revoke()).to.emit(identities, "ConsentRevoked");
    });

    it("cancels a grant that was signed earlier and held back", async () => {
      await network.revoke();
      await refused(network.grant({ nonce: 1 }), identities, "InvalidNonce", 2);
    });

    it("leaves the holder free to grant again", async () => {
      await network.revoke();
      await network.grant();
      expect(await network.status()).to.equal(Status.ALLOWED);
    });

    it("needs a consent that was granted and is not revoked yet", async () => {
      await refused(network.revoke({ verifier: network.otherVerifier.address }), identities, "NothingToRevoke");
      await network.revoke();
      await refused(network.revoke(), identities, "NothingToRevoke");
    });
  });
});
