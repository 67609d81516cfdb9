const { expect } = require("chai");
const { ethers } = require("hardhat");
const { Waive, addresses, deployed } = require("./network");
const { refused } = require("./refusal");

describe("Nodes", () => {
  const KEYS = "0x0123";
  const [newcomer] = addresses("newcomer", 1);
  let nodes, keepers, verifier, administrator, relayer;

  beforeEach(async () => ({ nodes, keepers, verifier, administrator, relayer } = await deployed()));

  async function admitted(count) {
    const more = addresses("another keeper", count);
    for (const keeper of more) await nodes.admitKeeper(keeper, KEYS);
    return more;
  }

  describe("keepers", () => {
    it("announces a keeper's keys and keeps their hash", async () => {
      await expect(nodes.admitKeeper(newcomer, KEYS)).to.emit(nodes, "KeeperAdmitted").withArgs(newcomer, KEYS);
      expect(await nodes.keeperAt(newcomer)).to.deep.equal([ethers.keccak256(KEYS), false]);
    });

    it("never gives one address both roles", async () => {
      await refused(nodes.admitKeeper(verifier, KEYS), nodes, "AlreadyAdmitted", verifier);
      await refused(nodes.admitVerifier(keepers[0], 0), nodes, "AlreadyAdmitted", keepers[0]);
    });

    it("closes every committee of a retired keeper, and no other", async () => {
      await nodes.formCommittee(1, [...keepers.slice(1), ...(await admitted(1))]);
      await nodes.formCommittee(1, keepers.toReversed());
      await expect(nodes.retireKeeper(keepers[0])).to.emit(nodes, "KeeperRetired").withArgs(keepers[0]);
      expect(await Promise.all([0, 1, 2].map((id) => nodes.isOpen(id)))).to.deep.equal([false, true, false]);
    });

    it("retires only an active keeper", async () => {
      await nodes.retireKeeper(keepers[0]);
      for (const node of [keepers[0], newcomer]) {
        await refused(nodes.retireKeeper(node), nodes, "NotAnActiveKeeper", node);
      }
    });
  });

  describe("committees", () => {
    it("numbers committees from zero and keeps their keepers in order", async () => {
      const order = keepers.toReversed();
      await expect(nodes.formCommittee(1, order)).to.emit(nodes, "CommitteeFormed").withArgs(1, 1, order);
      expect(await nodes.committeeAt(1)).to.deep.equal([1, false, order]);
      expect(await nodes.committeeCount()).to.equal(2);
    });

    it("knows nothing of a committee that was never formed", async () => {
      await refused(nodes.committeeAt(1), nodes, "UnknownCommittee", 1);
      expect(await nodes.isOpen(1)).to.equal(false);
    });

    it("needs 4t+1 keepers for degree t", async () => {
      const all = [...keepers, ...(await admitted(8))];
      for (const degree of [1, 2, 3]) {
        const tooFew = all.slice(0, 4 * degree);
        await refused(nodes.formCommittee(degree, tooFew), nodes, "UnsafeCommittee", degree, tooFew.length);
        await expect(nodes.formCommittee(degree, all.slice(0, 4 * degree + 1))).to.emit(nodes, "CommitteeFormed");
      }
      await refused(nodes.formCommittee(64, all), nodes, "UnsafeCommittee", 64, 13);
    });

    it("refuses degree zero, at which every fragment is the template", async () => {
      await refused(nodes.formCommittee(0, keepers), nodes, "UnsafeCommittee", 0, 5);
    });

    it("refuses more than thirteen keepers", async () => {
      await refused(nodes.formCommittee(1, [...keepers, ...(await admitted(9))]), nodes, "UnsafeCommittee", 1, 14);
    });

    it("refuses to give one keeper two fragments", async () => {
      for (const keeper of keepers) {
        await refused(nodes.formCommittee(1, [...keepers, keeper]), nodes, "RepeatedKeeper", keeper);
      }
    });

    it("refuses a stranger, a verifier and a retired keeper", async () => {
      await nodes.retireKeeper(keepers[4]);
      for (const node of [newcomer, verifier, keepers[4]]) {
        await refused(nodes.formCommittee(1, [...keepers.slice(0, 4), node]), nodes, "NotAnActiveKeeper", node);
      }
    });
  });

  describe("verifiers", () => {
    it("counts a verifier as active from its admission", async () => {
      expect((await nodes.verifierAccepts(newcomer, 0)).active).to.equal(false);
      const admission = await nodes.admitVerifier(newcomer, 1 << Waive.KEY);
      await expect(admission).to.emit(nodes, "VerifierAdmitted").withArgs(newcomer);
      await expect(admission).to.emit(nodes, "AllowancesSet").withArgs(newcomer, 2);
      expect(await nodes.verifierAccepts(newcomer, Waive.KEY)).to.deep.equal([true, true]);
    });

    it("suspends and resumes a verifier", async () => {
      for (const suspended of [true, false]) {
        await expect(nodes.suspendVerifier(verifier, suspended))
          .to.emit(nodes, "VerifierSuspended")
          .withArgs(verifier, suspended);
        expect((await nodes.verifierAccepts(verifier, 0)).active).to.equal(!suspended);
      }
    });

    it("suspends only a verifier", async () => {
      await refused(nodes.suspendVerifier(keepers[0], true), nodes, "NotAVerifier", keepers[0]);
    });

    for (const [name, allowances, expected] of [
      ["no waiver", 0b0000, [true, false, false, false]],
      ["waiving the key", 0b0010, [true, true, false, false]],
      ["either waiver but not both", 0b0110, [true, true, true, false]],
      ["only both waivers together", 0b1000, [true, false, false, true]],
    ]) {
      it(`lets a verifier allow ${name}`, async () => {
        await expect(nodes.connect(verifier).setAllowances(allowances))
          .to.emit(nodes, "AllowancesSet")
          .withArgs(verifier, allowances);
        const answers = await Promise.all(Object.values(Waive).map((set) => nodes.verifierAccepts(verifier, set)));
        expect(answers.map((answer) => answer.accepted)).to.deep.equal(expected);
      });
    }
  });

  describe("administration", () => {
    it("is closed to everyone but the administrator", async () => {
      for (const [name, ...args] of [
        ["admitKeeper", newcomer, KEYS],
        ["retireKeeper", keepers[0]],
        ["formCommittee", 1, keepers],
        ["admitVerifier", newcomer, 0],
        ["suspendVerifier", verifier, false],
      ]) {
        await refused(nodes.connect(verifier)[name](...args), nodes, "OwnableUnauthorizedAccount", verifier);
      }
    });

    it("passes to a successor only once they accept", async () => {
      await nodes.transferOwnership(relayer);
      expect(await nodes.owner()).to.equal(administrator);
      await nodes.connect(relayer).acceptOwnership();
      await refused(nodes.admitKeeper(newcomer, KEYS), nodes, "OwnableUnauthorizedAccount", administrator);
    });
  });
});
