// The network with a licensed model on offer, in the states that the licence tests start from.
const { ethers } = require("hardhat");
const { loadFixture, time } = require("@nomicfoundation/hardhat-network-helpers");
const { DAY, DESCRIPTION, Network, hashOf } = require("./network");

const TERM = 30 * DAY;
const DELIVERY_TIME = 3 * DAY;
/** A thousand wei a second, so that every share of it is whole. */
const PRICE = 1000n * BigInt(TERM);
const QUOTE = { price: PRICE, term: TERM, terms: ethers.id("the licence's text") };
const KEYS = ethers.id("the licensee's keys");
const COPY = ethers.id("a copy");

const productId = (licensor, origin) => hashOf(["address", "bytes32"], [licensor.address, origin]);
const licensedDescription = (product, rest) => ethers.sha256(ethers.concat([product, rest]));

/** `licences` is sent from by the licensor, and the network's first verifier is the licensee. */
class Market {
  async open() {
    this.network = await new Network().deploy();
    [this.licensor, this.outsider] = (await ethers.getSigners()).slice(4);
    this.licensee = this.network.verifier;
    this.licences = this.network.licences.connect(this.licensor);
    this.product = productId(this.licensor, DESCRIPTION);
    await this.offer();
    return this;
  }

  offer({ restricted = false, ...changes } = {}) {
    return this.licences.offer(DESCRIPTION, { ...QUOTE, ...changes }, restricted);
  }

  buy({ by = this.licensee, value, ...changes } = {}) {
    const quote = { ...QUOTE, ...changes };
    return this.licences.connect(by).buy(this.product, quote, KEYS, { value: value ?? quote.price });
  }

  renew({ by = this.licensee, value, ...changes } = {}) {
    const quote = { ...QUOTE, ...changes };
    return this.licences.connect(by).renew(this.product, quote, { value: value ?? quote.price });
  }

  invite(trial = 0) {
    return this.licences.invite(this.product, this.licensee, trial);
  }

  deliver(copy = COPY) {
    return this.licences.deliver(this.product, this.licensee, copy);
  }

  /** Calls one of the contract's functions that take only the product and the licensee. */
  call(name, by = this.licensor) {
    return this.licences.connect(by)[name](this.product, this.licensee);
  }

  async expiry() {
    return Math.max(...(await this.call("licenceOf")).periods.map(({ end }) => Number(end)));
  }

  async credits() {
    const [licensor, licensee] = await Promise.all([this.licensor, this.licensee].map((who) => this.licences.creditOf(who)));
    return { licensor, licensee };
  }
}

const offered = () => new Market().open();

async function ordered() {
  const market = await offered();
  await market.buy();
  market.deadline = (await time.latest()) + DELIVERY_TIME;
  return market;
}

async function delivered() {
  const market = await ordered();
  await market.deliver();
  market.start = await time.latest();
  return market;
}

module.exports = {
  offered: () => loadFixture(offered),
  ordered: () => loadFixture(ordered),
  delivered: () => loadFixture(delivered),
  COPY,
  DELIVERY_TIME,
  KEYS,
  PRICE,
  QUOTE,
  TERM,
  licensedDescription,
  productId,
};
