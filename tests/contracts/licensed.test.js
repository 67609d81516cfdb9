// How Models, Licences and Identities together decide whether a verifier may use a model.
const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { COPY, KEYS, PRICE, QUOTE, TERM, licensedDescription, offered, productId } = require("./market");
const { DAY, DESCRIPTION, THRESHOLDS, Status, modelId } = require("./network");

describe("A licensed model", () => {
  let market, network, models, product, description, outsider;

  beforeEach(async () => {
    ({ network, product, outsider } = market = await offered());
    models = network.models.connect(outsider);
    description = licensedDescription(product, DESCRIPTION);
  });

  async function consentUnder(published, thresholds = THRESHOLDS) {
    await models.publish(published, thresholds);
    await network.enroll({ model: modelId(published, thresholds) });
    await network.grant({ expiry: (await time.latest()) + 100 * DAY });
  }

  async function bought() {
    await market.buy();
    await market.deliver();
  }

  it("is refused before delivery and after expiry, and allowed again on renewal", async () => {
    await expect(models.bind(product, DESCRIPTION)).to.emit(models, "DescriptionBound").withArgs(description, product);
    await consentUnder(description);
    for (const [step, status] of [
      [() => market.buy(), Status.UNLICENSED],
      [() => market.deliver(), Status.ALLOWED],
      [() => time.increase(TERM), Status.UNLICENSED],
      [() => market.renew(), Status.ALLOWED],
      [() => market.call("revoke"), Status.UNLICENSED],
    ]) {
      await step();
      expect(await network.status()).to.equal(status);
      const search = await network.identities.searchAccess(network.verifier, modelId(description, THRESHOLDS));
      expect(search.status).to.equal(status);
    }
  });

  it("leaves the holder free to revoke and erase without any licence, and says so first", async () => {
    await models.bind(product, DESCRIPTION);
    await consentUnder(description);
    await network.revoke();
    expect(await network.status()).to.equal(Status.REVOKED);
    await network.erase();
    expect(await network.status()).to.equal(Status.ERASED);
  });

  it("needs the licence under other thresholds too, even if those were published first", async () => {
    await consentUnder(description, [1, 2]);
    await models.bind(product, DESCRIPTION);
    expect(await network.status()).to.equal(Status.UNLICENSED);
  });

  it("needs the same licence once recalibrated", async () => {
    const recalibrated = ethers.id("another projection");
    await models.bind(product, recalibrated);
    await consentUnder(licensedDescription(product, recalibrated));
    expect(await network.status()).to.equal(Status.UNLICENSED);
    await bought();
    expect(await network.status()).to.equal(Status.ALLOWED);
  });

  it("cannot be taken over by someone who offers, binds and sells it as their own", async () => {
    const [licences, theirs] = [market.licences.connect(outsider), productId(outsider, DESCRIPTION)];
    await models.bind(product, DESCRIPTION);
    await licences.offer(DESCRIPTION, QUOTE, false);
    await models.bind(theirs, DESCRIPTION);
    await models.bind(theirs, description);
    await licences.connect(market.licensee).buy(theirs, QUOTE, KEYS, { value: PRICE });
    await licences.deliver(theirs, market.licensee, COPY);
    await consentUnder(description);
    expect(await models.productOf(description)).to.equal(product);
    expect(await network.status()).to.equal(Status.UNLICENSED);
  });

  it("leaves open the open model that it was made from", async () => {
    await models.bind(product, DESCRIPTION);
    await network.enroll();
    await network.grant();
    expect([await models.productOf(DESCRIPTION), await network.status()]).to.deep.equal([ethers.ZeroHash, Status.ALLOWED]);
  });
});
