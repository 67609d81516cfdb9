const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { PRICE, QUOTE, TERM, offered, productId } = require("./market");
const { DAY, DESCRIPTION } = require("./network");
const { refused } = require("./refusal");

describe("Offers", () => {
  let market, licences, product, licensor, licensee, outsider;

  beforeEach(async () => ({ licences, product, licensor, licensee, outsider } = market = await offered()));

  it("keeps the price, the term and the hash of the terms", async () => {
    await expect(market.offer({ restricted: true }))
      .to.emit(licences, "Offered")
      .withArgs(product, licensor, Object.values(QUOTE), true);
    expect(await licences.offerOf(product)).to.deep.equal([licensor.address, true, Object.values(QUOTE)]);
  });

  it("gives someone who offers another's model a product of their own", async () => {
    await licences.connect(outsider).offer(DESCRIPTION, { ...QUOTE, price: 1 }, false);
    expect(await licences.offerOf(product)).to.deep.equal([licensor.address, false, Object.values(QUOTE)]);
    expect((await licences.offerOf(productId(outsider, DESCRIPTION))).licensor).to.equal(outsider);
  });

  it("refuses an offer with no term", () => refused(market.offer({ term: 0 }), licences, "EmptyTerm"));

  it("takes no money for a product that nobody offers", async () => {
    const nothing = { price: 0, term: 0, terms: ethers.ZeroHash };
    await refused(licences.buy(ethers.ZeroHash, nothing, "0x"), licences, "NotOffered", ethers.ZeroHash);
  });

  it("takes exactly the price", async () => {
    for (const value of [0, PRICE - 1n, PRICE + 1n]) await refused(market.buy({ value }), licences, "WrongPayment", PRICE);
  });

  for (const [field, value] of Object.entries({ price: 1, term: TERM - 1, terms: ethers.ZeroHash })) {
    it(`refuses a purchase when the offer's ${field} changed after the buyer read it`, async () => {
      await market.offer({ [field]: value });
      await refused(market.buy(), licences, "OfferChanged");
    });
  }

  it("sells a restricted product only to those whom its licensor invites", async () => {
    await market.offer({ restricted: true });
    await refused(licences.connect(licensee).invite(product, licensee, 0), licences, "NotTheLicensor", product);
    await refused(market.buy(), licences, "NotInvited", licensee);
    await expect(market.invite()).to.emit(licences, "Invited").withArgs(product, licensee, 0);
    await expect(market.buy()).to.emit(licences, "Ordered");
    await refused(market.buy({ by: outsider }), licences, "NotInvited", outsider);
  });

  it("gives a trial once, for nothing, from its delivery", async () => {
    await market.invite(7 * DAY);
    await market.buy({ value: 0 });
    await market.deliver();
    expect(await market.expiry()).to.equal((await time.latest()) + 7 * DAY);
    await refused(market.renew({ value: 0 }), licences, "WrongPayment", PRICE);
  });

  it("leaves the trial unused when its holder pays", async () => {
    await market.invite(7 * DAY);
    await market.buy();
    expect((await market.call("invitationOf")).trial).to.equal(7 * DAY);
  });
});
