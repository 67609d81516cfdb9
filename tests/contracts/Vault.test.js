const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { withVault, recipient, FUNDS, LARGE, LIMIT } = require("./attestations");
const { DAY } = require("./network");
const { refused } = require("./refusal");

describe("the example vault", () => {
  let network, vault;
  const overLimit = (amount, left) =>
    refused(vault.withdraw(recipient, amount), vault, "OverDailyLimitWithoutVoice", left);
  beforeEach(async () => {
    ({ vault } = network = await withVault());
    await time.increase(DAY - ((await time.latest()) % DAY));
  });

  it("takes ether from anyone", async () => {
    await network.relayer.sendTransaction({ to: vault, value: 1 });
    expect(await ethers.provider.getBalance(vault)).to.equal(FUNDS + 1n);
  });

  it("pays the key alone up to the daily limit, however it is split", async () => {
    await overLimit(LIMIT + 1n, LIMIT);
    await expect(vault.withdraw(recipient, LIMIT - 1n)).to.changeEtherBalance(recipient, LIMIT - 1n);
    await overLimit(2, 1);
    await time.increase(DAY);
    await expect(vault.withdraw(recipient, LIMIT)).to.emit(vault, "Withdrawn").withArgs(recipient, LIMIT);
  });

  it("pays key and voice any amount, and leaves the daily limit as it was", async () => {
    await expect(network.use(await network.attest())).to.changeEtherBalance(recipient, LARGE);
    await overLimit(LARGE, LIMIT);
  });

  it("obeys only its owner, even with an attestation", async () => {
    const theirs = vault.connect(network.relayer);
    const calls = [
      () => theirs.withdraw(recipient, 1),
      async () => theirs.withdrawByVoice(recipient, LARGE, await network.attest()),
      () => theirs.giveNotice(),
    ];
    for (const call of calls) await refused(call(), vault, "NotOwner", network.relayer.address);
  });

  it("lets the owner's key do nothing else, such as taking the vault away from the voice", () => {
    const writes = vault.interface.fragments.filter(({ type, constant }) => type === "function" && !constant);
    expect(writes.map(({ name }) => name)).to.have.members(["withdraw", "withdrawByVoice", "giveNotice"]);
  });

  it("does not burn ether", async () => {
    await refused(vault.withdraw(ethers.ZeroAddress, 1), vault, "NoRecipient");
  });

  it("frees the ether thirty days after a notice, though the enrollment is gone", async () => {
    await network.erase();
    await vault.giveNotice();
    await time.increase(30 * DAY - 10);
    await overLimit(FUNDS, LIMIT);
    await time.increase(10);
    await expect(vault.withdraw(recipient, FUNDS)).to.changeEtherBalance(recipient, FUNDS);
  });

  it("cancels a notice on a withdrawal by voice", async () => {
    await vault.giveNotice();
    await network.use(await network.attest({ amount: 0 }), 0);
    await time.increase(31 * DAY);
    await overLimit(LARGE, LIMIT);
  });
});

describe("the shipped bytecode of the vault", () => {
  it("checks an attestation and pays for less than 150,000 gas", async () => {
    const network = await withVault();
    await network.vault.withdraw(recipient, 1);
    const { gasUsed } = await (await network.use(await network.attest())).wait();
    expect(gasUsed).to.be.below(150_000);
  });
});
