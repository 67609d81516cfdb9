const { expect } = require("chai");
const { ethers } = require("hardhat");
const { setBalance, time } = require("@nomicfoundation/hardhat-network-helpers");
const { Scope, Status, Waive, consented, enrollmentId } = require("./network");
const { refused } = require("./refusal");

describe("Signed", () => {
  const OTHER = ethers.id("something else");
  let network, identities, holder, stranger;

  beforeEach(async () => {
    network = await consented();
    ({ identities, holder, stranger } = network);
  });

  /** A second live enrollment and a second consent, so that only the signature stops a redirected message. */
  async function alternatives() {
    const [enrollment, verifier] = [enrollmentId(holder.address, ethers.ZeroHash), network.otherVerifier.address];
    await network.enroll({ nonce: ethers.ZeroHash });
    await network.grant({ enrollment });
    await network.grant({ verifier });
    const [expiry, deadline, nonce] = [network.consentExpiry + 1, network.consentExpiry, 7];
    const terms = { scope: Scope.BOTH, waivers: Waive.KEY, strictness: 2, hourlyLimit: 1, expiry };
    return {
      enroll: { nonce: ethers.id("a third"), model: OTHER, committee: 1, manifest: OTHER, expiry, deadline },
      appoint: { enrollment, guardian: stranger.address, nonce, deadline },
      erase: { enrollment, deadline },
      grant: { enrollment, verifier, ...terms, nonce, deadline },
      revoke: { enrollment, verifier, nonce, deadline },
    };
  }

  for (const [action, event, replayError, fields] of [
    ["enroll", "Enrolled", "AlreadyEnrolled", { nonce: OTHER }],
    ["appoint", "GuardianAppointed", "InvalidNonce"],
    ["erase", "Erased", "EnrollmentErased"],
    ["grant", "ConsentGranted", "InvalidNonce"],
    ["revoke", "ConsentRevoked", "NothingToRevoke"],
  ]) {
    describe(`a message to ${action}`, () => {
      const send = (options) => network[action]({ ...fields, ...options });
      const invalid = (options) => refused(send(options), identities, "InvalidSignature", holder);

      it("works once", async () => {
        await expect(network.replay(await send())).to.be.revertedWithCustomError(identities, replayError);
      });

      it("works in the second of its deadline, and no later", async () => {
        const now = (await time.latest()) + 10;
        await time.setNextBlockTimestamp(now);
        await refused(send({ deadline: now - 1 }), identities, "DeadlinePassed", now - 1);
        await time.setNextBlockTimestamp(now + 1);
        await expect(send({ deadline: now + 1 })).to.emit(identities, event);
      });

      it("is refused when a stranger signs in the holder's name", () => invalid({ by: stranger, signer: holder }));

      it("is refused when it was signed for another chain", () => invalid({ domain: { chainId: 1 } }));

      it("is refused when it was signed for another deployment", async () => {
        const twin = await ethers.deployContract("Identities", [network.nodes, network.models, network.licences]);
        await invalid({ domain: { verifyingContract: twin.target } });
      });

      it("is refused when the relayer alters a field", async () => {
        for (const [field, value] of Object.entries((await alternatives())[action])) {
          await invalid({ altered: { [field]: value } });
        }
      });
    });
  }

  it("does not let an old revocation end a consent that was granted since", async () => {
    const revocation = await network.revoke();
    await network.grant();
    await refused(network.replay(revocation), identities, "InvalidNonce", 3);
  });

  describe("a key's signature", () => {
    const signature = () => holder.signingKey.sign(OTHER);

    it("is valid only in its 65-byte form with a low s", async () => {
      const { r, s, v, serialized, compactSerialized } = signature();
      const highS = ethers.concat([r, ethers.toBeHex(ethers.N - BigInt(s), 32), ethers.toBeHex(v === 27 ? 28 : 27)]);
      expect(await identities.isSignedBy(holder, OTHER, serialized)).to.equal(true);
      for (const form of [highS, compactSerialized, `${serialized}00`, "0x"]) {
        expect(await identities.isSignedBy(holder, OTHER, form)).to.equal(false);
      }
    });

    it("is never the zero address's, which is what a failed recovery gives", async () => {
      expect(await identities.isSignedBy(ethers.ZeroAddress, OTHER, new Uint8Array(65))).to.equal(false);
    });

    it("still revokes after its account delegates to code that knows no ERC-1271", async () => {
      const delegation = { address: network.models.target, nonce: 0, chainId: network.domain.chainId };
      const sponsor = stranger.connect(ethers.provider);
      await setBalance(sponsor.address, ethers.WeiPerEther);
      await sponsor.sendTransaction({ to: sponsor, type: 4, authorizationList: [holder.authorizeSync(delegation)] });
      expect(await ethers.provider.getCode(holder)).to.match(/^0xef0100/);
      await expect(network.revoke()).to.emit(identities, "ConsentRevoked");
    });
  });

  describe("an ERC-1271 wallet", () => {
    let wallet, owner, asWallet;

    beforeEach(async () => {
      owner = (await ethers.getSigners()).at(-1);
      wallet = await ethers.deployContract("ContractWallet", [owner]);
      asWallet = { enrollment: enrollmentId(wallet.target, network.nonce), by: owner, signer: wallet };
      await network.enroll({ holder: wallet.target, by: owner });
    });

    it("can do all that a holder does", async () => {
      await expect(network.appoint(asWallet)).to.emit(identities, "GuardianAppointed");
      for (const [action, status] of [
        ["grant", Status.ALLOWED],
        ["revoke", Status.REVOKED],
        ["erase", Status.ERASED],
      ]) {
        await network[action](asWallet);
        expect(await network.status(asWallet)).to.equal(status);
      }
    });

    it("keeps its enrollment through a change of key, and the old key loses it", async () => {
      await wallet.connect(owner).transferOwnership(stranger);
      await refused(network.grant(asWallet), identities, "InvalidSignature", wallet);
      await expect(network.grant({ ...asWallet, by: stranger })).to.emit(identities, "ConsentGranted");
    });

    it("can be a guardian", async () => {
      await network.appoint({ guardian: wallet.target });
      await expect(network.erase({ by: owner, signer: wallet })).to.emit(identities, "Erased").withArgs(network.id);
    });

    it("can be a verifier that approves weaker terms", async () => {
      await network.nodes.admitVerifier(wallet, 0);
      await network.grant({ verifier: wallet.target });
      const weaker = network.grant({ verifier: wallet.target, strictness: 0, approver: owner });
      await expect(weaker).to.emit(identities, "ConsentGranted");
    });

    it("has not signed when it reverts", async () => {
      expect(await identities.isSignedBy(wallet, OTHER, "0x")).to.equal(false);
    });
  });
});
