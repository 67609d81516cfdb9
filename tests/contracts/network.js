// Deployed contracts with five keepers, two verifiers and a model, in the states that tests start from.
const { ethers } = require("hardhat");
const { loadFixture, time } = require("@nomicfoundation/hardhat-network-helpers");
const { sign } = require("./messages");

const DAY = 24 * 60 * 60;
const Scope = { VERIFY: 1, IDENTIFY: 2, BOTH: 3 };
const Waive = { NONE: 0, KEY: 1, PHRASE: 2, BOTH: 3 };
const EITHER_WAIVER = (1 << Waive.KEY) | (1 << Waive.PHRASE);
const Status = {
  NOT_ENROLLED: 0,
  ERASED: 1,
  ENROLLMENT_EXPIRED: 2,
  NO_CONSENT: 3,
  REVOKED: 4,
  CONSENT_EXPIRED: 5,
  VERIFIER_SUSPENDED: 6,
  ALLOWED: 7,
  UNLICENSED: 8,
};
const DESCRIPTION = ethers.id("a model pack");
const THRESHOLDS = [15_000, 18_000, 21_000];

const hashOf = (types, values) => ethers.keccak256(ethers.AbiCoder.defaultAbiCoder().encode(types, values));
const modelId = (description, thresholds) => hashOf(["bytes32", "uint16[]"], [description, thresholds]);
const enrollmentId = (holder, nonce) => hashOf(["address", "bytes32"], [holder, nonce]);
const addresses = (label, count) =>
  Array.from({ length: count }, (_, index) => ethers.getAddress(ethers.id(`${label} ${index}`).slice(0, 42)));

// These accounts have no ether and no provider: all that they do, they do by signature.
const account = (name) => new ethers.Wallet(ethers.id(name));
const [holder, guardian, stranger] = ["holder", "guardian", "stranger"].map(account);

/** Sends each signed message through the relayer. An option replaces a field, the signer (`by`) or the domain. */
class Network {
  holder = holder;
  guardian = guardian;
  stranger = stranger;
  keepers = addresses("keeper", 5);
  model = modelId(DESCRIPTION, THRESHOLDS);
  nonce = ethers.id("a nonce");
  manifest = ethers.id("a manifest");
  id = enrollmentId(holder.address, this.nonce);

  async deploy() {
    [this.administrator, this.relayer, this.verifier, this.otherVerifier] = await ethers.getSigners();
    this.nodes = await ethers.deployContract("Nodes", [this.administrator]);
    this.models = await ethers.deployContract("Models");
    this.licences = await ethers.deployContract("Licences");
    this.identities = await ethers.deployContract("Identities", [this.nodes, this.models, this.licences], this.relayer);
    const { chainId } = await ethers.provider.getNetwork();
    this.domain = { name: "Voxseal", version: "1", chainId, verifyingContract: this.identities.target };
    for (const keeper of this.keepers) await this.nodes.admitKeeper(keeper, ethers.id(keeper));
    await this.nodes.formCommittee(1, this.keepers);
    await this.nodes.admitVerifier(this.verifier, EITHER_WAIVER);
    await this.nodes.admitVerifier(this.otherVerifier, 0);
    await this.models.publish(DESCRIPTION, THRESHOLDS);
    this.enrollmentExpiry = (await time.latest()) + 365 * DAY;
    this.consentExpiry = (await time.latest()) + 30 * DAY;
    return this;
  }

  /** Fields in `altered` change after signing, as a dishonest relayer would change them. */
  async #signed(type, defaults, { by = holder, domain, altered, ...changes }) {
    const message = { ...defaults, deadline: (await time.latest()) + 600, ...changes };
    const signature = await sign(by, { ...this.domain, ...domain }, type, message);
    return [{ ...message, ...altered }, signature, changes.signer ?? by.address];
  }

  async enroll(options = {}) {
    const { nonce, model, manifest, enrollmentExpiry: expiry } = this;
    const defaults = { holder: holder.address, nonce, model, committee: 0, manifest, expiry };
    const [message, signature] = await this.#signed("Enroll", defaults, options);
    return this.identities.enroll(message, signature);
  }

  async appoint(options = {}) {
    const { nonce } = await this.identities.guardianshipOf(options.enrollment ?? this.id);
    const defaults = { enrollment: this.id, guardian: guardian.address, nonce };
    const [message, signature] = await this.#signed("Appoint", defaults, options);
    return this.identities.appoint(message.enrollment, message.guardian, message.nonce, message.deadline, signature);
  }

  async erase(options = {}) {
    const [message, signature, signer] = await this.#signed("Erase", { enrollment: this.id }, options);
    return this.identities.erase(message.enrollment, message.deadline, signer, signature);
  }

  /** `approved` holds the fields in which the approved terms differ from the granted ones. */
  async grant({ approver, approved, ...options } = {}) {
    const terms = { scope: Scope.VERIFY, waivers: 0, strictness: 1, hourlyLimit: 20, expiry: this.consentExpiry };
    const [message, signature] = await this.#signed("Grant", { ...(await this.#consent(options)), ...terms }, options);
    const approval = approver ? await sign(approver, this.domain, "Grant", { ...message, ...approved }) : "0x";
    return this.identities.grant(message, signature, approval);
  }

  async revoke(options = {}) {
    const [message, signature, signer] = await this.#signed("Revoke", await this.#consent(options), options);
    return this.identities.revoke(message, signer, signature);
  }

  async #consent({ enrollment = this.id, verifier = this.verifier.address }) {
    return { enrollment, verifier, nonce: (await this.identities.consentOf(enrollment, verifier)).nonce };
  }

  async access({ enrollment = this.id, verifier = this.verifier, scope = Scope.VERIFY } = {}) {
    return (await this.identities.accessTo(enrollment, verifier, scope)).toObject();
  }

  async status(question) {
    return (await this.access(question)).status;
  }

  /** Sends a mined transaction's exact bytes again. */
  replay({ to, data }) {
    return this.relayer.sendTransaction({ to, data });
  }
}

async function deployed() {
  return new Network().deploy();
}

async function enrolled() {
  const network = await deployed();
  await network.enroll();
  return network;
}

async function consented() {
  const network = await enrolled();
  await network.grant();
  return network;
}

module.exports = {
  deployed: () => loadFixture(deployed),
  enrolled: () => loadFixture(enrolled),
  consented: () => loadFixture(consented),
  DAY,
  Network,
  DESCRIPTION,
  THRESHOLDS,
  Scope,
  Status,
  Waive,
  addresses,
  enrollmentId,
  hashOf,
  modelId,
};
