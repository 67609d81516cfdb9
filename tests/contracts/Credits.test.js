const { expect } = require("chai");
const { ethers } = require("hardhat");
const { KEYS, PRICE, QUOTE, ordered } = require("./market");
const { refused } = require("./refusal");

describe("Credits", () => {
  let market, licences, product, licensee, outsider;

  beforeEach(async () => {
    ({ licences, product, licensee, outsider } = market = await ordered());
    await market.call("revoke");
  });

  const withdraw = (recipient) => licences.connect(licensee).withdraw(recipient);

  it("pays a credit once, to the address that its owner names", async () => {
    await expect(withdraw(outsider)).to.changeEtherBalances([licences, outsider], [-PRICE, PRICE]);
    await refused(withdraw(outsider), licences, "NothingToWithdraw");
  });

  it("keeps the credit when its recipient is nobody, or takes no ether", async () => {
    await refused(withdraw(ethers.ZeroAddress), licences, "NoRecipient");
    await refused(withdraw(market.network.models), licences, "FailedCall");
    expect(await licences.creditOf(licensee)).to.equal(PRICE);
  });

  it("takes no ether that it could not account for", async () => {
    await expect(outsider.sendTransaction({ to: licences, value: 1 })).to.be.revertedWithoutReason();
  });

  it("pays only once a recipient that withdraws again while being paid", async () => {
    const thief = await ethers.deployContract("Reentrant");
    const encoded = (...call) => licences.interface.encodeFunctionData(...call);
    await thief.act(licences, encoded("buy", [product, QUOTE, KEYS]), "0x", { value: PRICE });
    await licences.revoke(product, thief);
    const twice = encoded("withdraw", [thief.target]);
    const theft = await thief.act(licences, twice, twice);
    await expect(theft).to.emit(thief, "Reentered").withArgs(false);
    await expect(theft).to.changeEtherBalances([licences, thief], [-PRICE, PRICE]);
  });
});
