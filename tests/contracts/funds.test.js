// Random sequences of every call, with awkward prices and a licensee that re-enters, from fixed seeds.
const { expect } = require("chai");
const { ethers } = require("hardhat");
const { time } = require("@nomicfoundation/hardhat-network-helpers");
const { COPY, DELIVERY_TIME, KEYS, QUOTE, offered, productId } = require("./market");
const { DAY, DESCRIPTION } = require("./network");

const SEEDS = 4;
const STEPS = 150;
const LONGEST_TERM = 9 * DAY;
const BUYING = ["offer", "invite", "buy", "buy", "deliver", "renew", "renew", "refund", "withdraw"];
/** Without collections and revocations, licences last long enough for their periods to be reused. */
const MIXES = [[...BUYING, "invite", "revoke", "collect"], BUYING];

function seededRandom(seed) {
  let state = ethers.id(`seed ${seed}`);
  return (options) => options[Number(BigInt((state = ethers.keccak256(state))) % BigInt(options.length))];
}

/** Two licensors and three licensees. One account is both, and one is a contract. */
class World {
  static async create(seed) {
    const { licences, licensor, licensee, outsider } = await offered();
    const thief = await ethers.deployContract("Reentrant");
    thief.address = thief.target;
    const [licensors, licensees] = [[licensor, outsider], [licensee, outsider, thief]];
    const world = Object.assign(new World(), { licences, thief, licensors, licensees, pick: seededRandom(seed) });
    world.accounts = [licensor, ...licensees];
    world.pairs = licensors.flatMap((owner) => licensees.map((buyer) => [productId(owner, DESCRIPTION), buyer.address]));
    world.held = 0n;
    for (const owner of licensors) await world.send(owner, "offer", world.randomOffer());
    return world;
  }

  randomOffer() {
    const price = this.pick([0n, 1n, 7n, 10n ** 18n + 3n]);
    return [DESCRIPTION, { ...QUOTE, price, term: this.pick([1, DAY + 1, LONGEST_TERM]) }, this.pick([0, 0, 0, 1]) === 1];
  }

  /** Counts what went in and came out from the calls themselves, without asking the contract's books. */
  async send(by, name, args, value = 0n, again = "0x") {
    const data = this.licences.interface.encodeFunctionData(name, args);
    const sent = by === this.thief
      ? this.thief.act(this.licences, data, again, { value })
      : by.sendTransaction({ to: this.licences, data, value });
    const { logs } = await (await sent).wait();
    this.held += value;
    for (const event of logs.map((log) => this.licences.interface.parseLog(log))) {
      if (event?.name === "Withdrawn") this.held -= event.args.amount;
    }
  }

  /** Returns the name of the call if it went through. */
  async step(names) {
    const { pick, licences } = this;
    const [owner, buyer, anyone] = [pick(this.licensors), pick(this.licensees), pick(this.accounts)];
    const pair = [productId(owner, DESCRIPTION), buyer.address];
    const quote = (await licences.offerOf(pair[0])).quote.toObject();
    const payment = pick([quote.price, quote.price, quote.price, 0n]);
    const again = pick([["withdraw", [this.thief.address]], ["refund", pair], ["collect", pair]]);
    const calls = {
      offer: [owner, this.randomOffer()],
      invite: [owner, [...pair, pick([0, DAY])]],
      buy: [buyer, [pair[0], quote, KEYS], payment],
      deliver: [owner, [...pair, COPY]],
      renew: [buyer, [pair[0], quote], payment],
      refund: [anyone, pair],
      revoke: [owner, pair],
      collect: [anyone, pair],
      withdraw: [anyone, [anyone.address], 0n, licences.interface.encodeFunctionData(...again)],
    };
    const name = pick(names);
    const [by, ...rest] = calls[name];
    await time.increase(pick([1, 1, 1, 977, 977, DAY]));
    try {
      await this.send(by, name, ...rest);
      return name;
    } catch (error) {
      // A panic or an empty revert would be a fault, and is not caught.
      if (!error.message.includes("reverted with custom error")) throw error;
    }
  }

  async owed() {
    let total = 0n;
    for (const { address } of this.accounts) total += await this.licences.creditOf(address);
    for (const pair of this.pairs) {
      const { order, periods } = await this.licences.licenceOf(...pair);
      total += order.escrow + periods[0].unearned + periods[1].unearned;
    }
    return total;
  }

  /** Uses only calls that need no licensor's goodwill. */
  async windUp() {
    await time.increase(DELIVERY_TIME + 2 * QUOTE.term);
    for (const pair of this.pairs) {
      if ((await this.licences.licenceOf(...pair)).order.term) await this.send(this.thief, "refund", pair);
      await this.send(this.thief, "collect", pair);
    }
    for (const account of this.accounts) {
      if (await this.licences.creditOf(account.address)) await this.send(account, "withdraw", [account.address]);
    }
  }
}

describe("The ether paid for licences", () => {
  it("is all owed to someone after any sequence of calls, and can all be withdrawn", async () => {
    const succeeded = new Set();
    for (let seed = 0; seed < SEEDS; ++seed) {
      const world = await World.create(seed);
      const balance = () => ethers.provider.getBalance(world.licences);
      for (let step = 0; step < STEPS; ++step) {
        const name = await world.step(MIXES[seed % MIXES.length]);
        if (!name) continue;
        succeeded.add(name);
        const books = [await balance(), await world.owed()];
        expect(books, `seed ${seed}, step ${step}: ${name}`).to.deep.equal([world.held, world.held]);
      }
      await world.windUp();
      expect(await balance(), `seed ${seed}`).to.equal(0);
    }
    const { licences } = await offered();
    const writers = licences.interface.fragments.filter((part) => part.type === "function" && !part.constant);
    expect([...succeeded]).to.have.members(writers.map(({ name }) => name));
  }).timeout(300_000);
});
