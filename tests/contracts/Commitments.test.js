const { expect } = require("chai");
const { ethers } = require("hardhat");
const { mine } = require("@nomicfoundation/hardhat-network-helpers");
const { refused } = require("./refusal");

describe("Commitments", () => {
  const DIGEST = ethers.id("a key and its triggers");
  let commitments, owner, other, made, seedBlock;

  beforeEach(async () => {
    [owner, other] = await ethers.getSigners();
    commitments = await ethers.deployContract("Commitments");
    made = await commitments.commit(DIGEST);
    seedBlock = made.blockNumber + 1;
  });

  it("keeps the next block's hash as the seed, whoever records it, and long after the EVM forgets it", async () => {
    await mine(255);
    const { hash } = await ethers.provider.getBlock(seedBlock);
    await expect(commitments.connect(other).recordSeed(1)).to.emit(commitments, "SeedRecorded").withArgs(1, hash);
    await mine(1000);
    const { timestamp } = await made.getBlock();
    expect(await commitments.commitmentAt(1)).to.deep.equal([owner.address, timestamp, seedBlock, DIGEST, hash]);
  });

  it("has no seed before that block ends", () =>
    refused(commitments.recordSeed(1), commitments, "SeedUnavailable", seedBlock));

  it("gives no other seed to an owner who records again, or waits for the first to be forgotten", async () => {
    await mine(1);
    await commitments.recordSeed(1);
    const { seed } = await commitments.commitmentAt(1);
    await commitments.recordSeed(1);
    await mine(256);
    await refused(commitments.recordSeed(1), commitments, "SeedUnavailable", seedBlock);
    expect((await commitments.commitmentAt(1)).seed).to.equal(seed);
  });

  it("numbers every try in one sequence, whatever its address, recorded or not", async () => {
    await expect(commitments.connect(other).commit(DIGEST)).to.emit(commitments, "Committed").withArgs(2, other, DIGEST);
    await commitments.commit(DIGEST);
    expect(await commitments.count()).to.equal(3);
    expect([await commitments.numberOf(other, DIGEST), await commitments.numberOf(owner, DIGEST)]).to.deep.equal([2, 3]);
  });

  it("knows no number that it has not issued", async () => {
    for (const number of [0, 2]) await refused(commitments.recordSeed(number), commitments, "UnknownCommitment", number);
  });
});
