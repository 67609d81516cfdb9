const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { COPY, KEYS, PRICE, TERM, delivered, offered, ordered } = require("./market");
const { DAY } = require("./network");
const { refused } = require("./refusal");

describe("Licences", () => {
  let market, licences, product, licensee, outsider, deadline, start;
  const from = (state) =>
    beforeEach(async () => ({ licences, product, licensee, outsider, deadline, start } = market = await state()));

  describe("before an order", () => {
    from(offered);

    it("publishes the buyer's keys in the block that the order names", async () => {
      const purchase = await market.buy();
      await expect(purchase).to.emit(licences, "Ordered").withArgs(product, licensee, KEYS);
      expect((await market.call("licenceOf")).order.placed).to.equal(purchase.blockNumber);
    });

    it("has nothing to deliver, refund or renew", async () => {
      await refused(market.deliver(), licences, "NothingOrdered");
      await refused(market.call("refund"), licences, "NothingOrdered");
      await refused(market.renew(), licences, "NothingDelivered");
    });
  });

  describe("with an order", () => {
    from(ordered);

    it("holds the payment, and covers nobody yet", async () => {
      await time.increase(DAY);
      await market.call("collect");
      expect(await market.credits()).to.deep.equal({ licensor: 0n, licensee: 0n });
      expect(await market.call("covers")).to.equal(false);
    });

    it("refuses a second order", () => refused(market.buy(), licences, "AlreadyOrdered"));

    it("takes a delivery only from the licensor, and only of something", async () => {
      await refused(licences.connect(licensee).deliver(product, licensee, COPY), licences, "NotTheLicensor", product);
      await refused(market.deliver(ethers.ZeroHash), licences, "EmptyCopy");
    });

    it("until the deadline allows delivery, which starts the term, and no refund", async () => {
      await time.setNextBlockTimestamp(deadline - 2);
      await refused(market.call("refund"), licences, "DeliveryNotOverdue", deadline);
      await time.setNextBlockTimestamp(deadline - 1);
      await expect(market.deliver()).to.emit(licences, "Delivered").withArgs(product, licensee, COPY);
      expect(await market.expiry()).to.equal(deadline - 1 + TERM);
      await refused(market.call("refund"), licences, "NothingOrdered");
    });

    it("from the deadline refuses delivery", async () => {
      await time.setNextBlockTimestamp(deadline);
      await refused(market.deliver(), licences, "DeliveryOverdue", deadline);
    });

    it("from the deadline refunds the licensee, once, whoever asks", async () => {
      await time.setNextBlockTimestamp(deadline);
      await expect(market.call("refund", outsider)).to.emit(licences, "Refunded").withArgs(product, licensee, PRICE);
      await refused(market.call("refund"), licences, "NothingOrdered");
      expect(await market.credits()).to.deep.equal({ licensor: 0n, licensee: PRICE });
    });

    it("refunds all of an order that the licensor declines", async () => {
      await market.call("revoke");
      expect(await market.credits()).to.deep.equal({ licensor: 0n, licensee: PRICE });
      await refused(market.deliver(), licences, "NothingOrdered");
    });

    it("lists each licensee once, in pages", async () => {
      await time.increaseTo(deadline);
      await market.call("refund");
      await market.buy();
      await market.buy({ by: outsider });
      const page = async (...range) => (await licences.licencesOf(product, ...range)).map((one) => one.licensee);
      expect(await page(0, 9)).to.deep.equal([licensee.address, outsider.address]);
      expect(await page(0, 1)).to.deep.equal([licensee.address]);
      expect(await page(1, 9)).to.deep.equal([outsider.address]);
      expect(await page(5, 9)).to.deep.equal([]);
    });
  });

  describe("after delivery", () => {
    from(delivered);

    it("covers the licensee alone, until the very second of expiry", async () => {
      expect(await licences.covers(product, outsider)).to.equal(false);
      await time.increaseTo(start + TERM - 1);
      expect(await market.call("covers")).to.equal(true);
      await time.increaseTo(start + TERM);
      expect(await market.call("covers")).to.equal(false);
    });

    it("pays the licensor as time passes, and never more than the price", async () => {
      for (const [second, earned] of [[TERM / 3, PRICE / 3n], [TERM + DAY, PRICE], [2 * TERM, PRICE]]) {
        await time.setNextBlockTimestamp(start + second);
        await market.call("collect", outsider);
        expect(await market.credits()).to.deep.equal({ licensor: earned, licensee: 0n });
      }
    });

    it("replaces a copy without moving the expiry", async () => {
      await market.deliver(KEYS);
      expect([(await market.call("licenceOf")).copy, await market.expiry()]).to.deep.equal([KEYS, start + TERM]);
    });

    it("sends a second purchase to renewal", () => refused(market.buy(), licences, "AlreadyDelivered"));

    it("renews from the expiry, one term ahead at most", async () => {
      await expect(market.renew()).to.emit(licences, "Extended").withArgs(product, licensee, start + 2 * TERM, PRICE);
      await refused(market.renew(), licences, "AlreadyRenewed");
      await time.setNextBlockTimestamp(start + TERM);
      await market.renew();
      expect(await market.expiry()).to.equal(start + 3 * TERM);
      expect(await market.credits()).to.deep.equal({ licensor: PRICE, licensee: 0n });
    });

    it("renews a lapsed licence from now", async () => {
      await time.setNextBlockTimestamp(start + 5 * TERM);
      await market.renew();
      expect(await market.expiry()).to.equal(start + 6 * TERM);
    });

    it("on revocation refunds the unused term, each period at the price paid for it", async () => {
      await market.offer({ price: 7n * PRICE, term: DAY });
      await market.renew({ price: 7n * PRICE, term: DAY });
      await time.setNextBlockTimestamp(start + TERM / 4);
      await expect(market.call("revoke")).to.emit(licences, "Revoked").withArgs(product, licensee);
      expect(await market.credits()).to.deep.equal({ licensor: PRICE / 4n, licensee: (31n * PRICE) / 4n });
      expect(await market.call("covers")).to.equal(false);
    });

    it("lets only the licensor revoke", () => refused(market.call("revoke", licensee), licences, "NotTheLicensor", product));

    it("keeps a revoked licensee out, even with a new copy, until they are invited", async () => {
      await market.call("revoke");
      await market.deliver(KEYS);
      await refused(market.renew(), licences, "NotInvited", licensee);
      expect(await market.call("covers")).to.equal(false);
      await market.invite();
      await market.renew();
      expect(await market.call("covers")).to.equal(true);
    });
  });
});
