const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { DAY, Status, consented, deployed, enrolled, enrollmentId } = require("./network");
const { refused } = require("./refusal");

describe("Enrollments", () => {
  const OTHER = ethers.id("something else");
  let network, identities, id, holder, guardian, stranger;

  const startFrom = (fixture) =>
    beforeEach(async () => {
      network = await fixture();
      ({ identities, id, holder, guardian, stranger } = network);
    });

  describe("enrolling", () => {
    startFrom(deployed);

    it("anchors a manifest for a holder who has no ether", async () => {
      expect(await ethers.provider.getBalance(holder)).to.equal(0);
      await expect(network.enroll()).to.emit(identities, "Enrolled").withArgs(id, holder, 0);
      const record = [holder.address, network.enrollmentExpiry, 0, 1, false, network.manifest];
      expect(await identities.enrollmentAt(id)).to.deep.equal(record);
    });

    it("records the committee that the holder chose", async () => {
      await network.nodes.formCommittee(1, network.keepers);
      await expect(network.enroll({ committee: 1 })).to.emit(identities, "Enrolled").withArgs(id, holder, 1);
      expect((await network.access()).committee).to.equal(1);
    });

    it("leaves a holder's id free when a stranger copies their nonce", async () => {
      await network.enroll({ holder: stranger.address, by: stranger });
      await expect(network.enroll()).to.emit(identities, "Enrolled").withArgs(id, holder, 0);
    });

    it("never overwrites an enrollment, even for its holder", async () => {
      await network.enroll();
      await refused(network.enroll({ manifest: OTHER }), identities, "AlreadyEnrolled", id);
    });

    it("needs an expiry after now and at most five years away", async () => {
      const now = (await time.latest()) + 10;
      await time.setNextBlockTimestamp(now);
      await refused(network.enroll({ expiry: now }), identities, "InvalidExpiry", now);
      const limit = now + 2 + 5 * 366 * DAY;
      await time.setNextBlockTimestamp(now + 1);
      await refused(network.enroll({ expiry: limit }), identities, "InvalidExpiry", limit);
      await time.setNextBlockTimestamp(now + 2);
      await expect(network.enroll({ expiry: limit })).to.emit(identities, "Enrolled");
    });

    it("refuses a committee that is unknown or closed", async () => {
      await refused(network.enroll({ committee: 1 }), identities, "CommitteeNotOpen", 1);
      await network.nodes.retireKeeper(network.keepers[2]);
      await refused(network.enroll(), identities, "CommitteeNotOpen", 0);
    });

    it("refuses a model that was never published", async () => {
      await refused(network.enroll({ model: OTHER }), network.models, "UnknownModel", OTHER);
    });
  });

  describe("erasing", () => {
    startFrom(enrolled);

    it("marks the enrollment erased and keeps its holder, who can still audit it", async () => {
      await expect(network.erase()).to.emit(identities, "Erased").withArgs(id);
      expect((await identities.enrollmentAt(id)).toObject()).to.include({ erased: true, holder: holder.address });
    });

    it("is still possible after the enrollment expires", async () => {
      await time.increaseTo(network.enrollmentExpiry);
      await expect(network.erase()).to.emit(identities, "Erased");
    });

    it("leaves the holder's renewed enrollment alone", async () => {
      const enrollment = enrollmentId(holder.address, OTHER);
      await network.enroll({ nonce: OTHER });
      await network.grant({ enrollment });
      await network.erase();
      expect(await network.status({ enrollment })).to.equal(Status.ALLOWED);
    });

    it("cannot be undone by enrolling again", async () => {
      await network.erase();
      await refused(network.enroll(), identities, "AlreadyEnrolled", id);
    });

    for (const action of ["appoint", "erase", "grant", "revoke"]) {
      it(`refuses to ${action} for an enrollment that is erased or unknown`, async () => {
        await network.erase();
        await refused(network[action](), identities, "EnrollmentErased", id);
        await refused(network[action]({ enrollment: OTHER }), identities, "UnknownEnrollment", OTHER);
      });
    }
  });

  describe("a guardian", () => {
    startFrom(consented);

    it("has no power before being appointed", async () => {
      await refused(network.revoke({ by: guardian }), identities, "NotHolderOrGuardian", guardian);
      await refused(network.erase({ by: guardian }), identities, "NotHolderOrGuardian", guardian);
    });

    it("can revoke and erase", async () => {
      await expect(network.appoint()).to.emit(identities, "GuardianAppointed").withArgs(id, guardian);
      expect(await identities.guardianshipOf(id)).to.deep.equal([guardian.address, 1, ethers.ZeroAddress, 0]);
      await network.revoke({ by: guardian });
      expect(await network.status()).to.equal(Status.REVOKED);
      await network.erase({ by: guardian });
      expect(await network.status()).to.equal(Status.ERASED);
    });

    it("can neither grant nor appoint", async () => {
      await network.appoint();
      await refused(network.grant({ by: guardian }), identities, "InvalidSignature", holder);
      await refused(network.appoint({ by: guardian }), identities, "InvalidSignature", holder);
    });

    it("has no power over the holder's other enrollments", async () => {
      await network.appoint();
      await network.enroll({ nonce: OTHER });
      const enrollment = enrollmentId(holder.address, OTHER);
      await refused(network.erase({ enrollment, by: guardian }), identities, "NotHolderOrGuardian", guardian);
    });

    it("is never the zero address, which stands for nobody", async () => {
      expect(await identities.mayWithdraw(id, ethers.ZeroAddress)).to.equal(false);
    });

    it("keeps their power for seven days after being replaced", async () => {
      await network.appoint();
      await network.appoint({ guardian: stranger.address });
      const until = (await time.latest()) + 7 * DAY;
      expect(await identities.mayWithdraw(id, stranger)).to.equal(true);
      await time.increaseTo(until - 1);
      expect(await identities.mayWithdraw(id, guardian)).to.equal(true);
      await time.increaseTo(until);
      expect(await identities.mayWithdraw(id, guardian)).to.equal(false);
    });

    it("cannot be pushed out sooner by further appointments from a stolen key", async () => {
      await network.appoint();
      await network.appoint({ guardian: ethers.ZeroAddress });
      const until = (await time.latest()) + 7 * DAY;
      await network.appoint({ guardian: stranger.address });
      await refused(network.appoint({ guardian: holder.address }), identities, "GuardianNoticeRunning", until);
      await expect(network.erase({ by: guardian })).to.emit(identities, "Erased");
    });

    it("can be replaced again as soon as the notice ends", async () => {
      await network.appoint();
      await network.appoint({ guardian: stranger.address });
      const until = (await time.latest()) + 7 * DAY;
      await time.setNextBlockTimestamp(until);
      await network.appoint({ deadline: until });
      const guardianship = [guardian.address, 3, stranger.address, until + 7 * DAY];
      expect(await identities.guardianshipOf(id)).to.deep.equal(guardianship);
    });
  });
});
