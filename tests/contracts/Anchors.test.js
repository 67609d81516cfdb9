const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { refused } = require("./refusal");

describe("Anchors", () => {
  const ROOT = ethers.id("a root");
  let anchors, keeper, other;

  beforeEach(async () => {
    [keeper, other] = await ethers.getSigners();
    anchors = await ethers.deployContract("Anchors");
  });

  it("keeps a head with the time at which it was anchored", async () => {
    await expect(anchors.anchor(2, 64, ROOT)).to.emit(anchors, "Anchored").withArgs(keeper, 2, 64, ROOT);
    expect(await anchors.headsOf(keeper, 0, 10)).to.deep.equal([[2, 64, await time.latest(), ROOT]]);
  });

  it("refuses a second root for one size, and a log that shrinks", async () => {
    await anchors.anchor(0, 32, ROOT);
    await anchors.anchor(0, 64, ROOT);
    for (const size of [64, 63]) {
      await refused(anchors.anchor(0, size, ethers.id("another root")), anchors, "DoesNotAdvance", 0, 64);
    }
  });

  it("lets a restored keeper start a smaller log in a new epoch, and keeps the earlier heads", async () => {
    await anchors.anchor(0, 64, ROOT);
    await anchors.anchor(1, 8, ROOT);
    expect((await anchors.headsOf(keeper, 0, 10)).map((head) => head.size)).to.deep.equal([64, 8]);
  });

  it("refuses a return to an earlier epoch", async () => {
    await anchors.anchor(1, 8, ROOT);
    await refused(anchors.anchor(0, 64, ROOT), anchors, "DoesNotAdvance", 1, 8);
  });

  it("lets an address write only its own list", async () => {
    await anchors.connect(other).anchor(9, 999, ROOT);
    expect(await anchors.headCount(keeper)).to.equal(0);
    await anchors.anchor(0, 1, ROOT);
    expect([await anchors.headCount(keeper), await anchors.headCount(other)]).to.deep.equal([1, 1]);
  });

  it("gives every page that slicing the list would give", async () => {
    const sizes = [10, 20, 30];
    for (const size of sizes) await anchors.anchor(0, size, ROOT);
    const bounds = [0n, 1n, 2n, 3n, 4n, ethers.MaxUint256];
    for (const start of bounds) {
      for (const limit of bounds) {
        const page = await anchors.headsOf(keeper, start, limit);
        expect(page.map((head) => Number(head.size))).to.deep.equal(sizes.slice(Number(start), Number(start + limit)));
      }
    }
  });
});
