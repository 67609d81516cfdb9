/** A person's wallet: their names, the keys behind them, and everything that a holder does. */
import * as v from "valibot";

import type { Provider } from "./accounts.ts";
import { blobOf, encode, webAudio, type Bytes, type Decode } from "./audio.ts";
import { fetchHolderReceipts } from "./audit/evidence.ts";
import { check, type Report } from "./audit/report.ts";
import { Client, type Challenge, type Speech, type VerificationRequest } from "./client.ts";
import {
  runEnrollment,
  discoverRenewals,
  eraseAll,
  planRenewal,
  type EnrollmentOptions,
  type Plan,
} from "./enrollment.ts";
import { InputError, NotAuthorisedError } from "./errors.ts";
import { Keyring, type KeyKind } from "./keyring.ts";
import { Keystore, witnessOf, type Entry, type Unlock, type WalletStorage } from "./keystore.ts";
import { NetworkFile, serviceOf, type Network } from "./network.ts";
import type { MinedTransaction } from "./peers.ts";
import { KEY, PHRASE } from "./protocol/consent.ts";
import { Struct, type Fields, type Values } from "./protocol/signing.ts";
import * as structs from "./protocol/structs.ts";
import { attestationOf, NEEDS_KEY, type Attestation, type Verdict } from "./protocol/verdict.ts";
import { address, hash, hashOfText, label, ZERO_ADDRESS, ZERO_HASH, parse, uint, type Hex } from "./protocol/wire.ts";
import { withAccountTransfer, type Recording, type AccountTransferOptions } from "./account-transfer.ts";
import { applyOptions, DEFAULT_TERMS, secondsIn, termsOf, type TermOptions } from "./terms.ts";
import { consentsOf, enrollmentOf, type Consent, type Enrollment } from "./views.ts";

export interface WalletOptions {
  network: Network;
  storage: WalletStorage;
  unlock: Unlock;
  provider?: Provider;
  /** By default Web Audio, which Node and workers lack. */
  decode?: Decode;
}

export interface ServiceOption {
  /** A verifier's name or address. By default the one enrolled with, or the network's only one. */
  service?: string;
}

export interface SpeechOptions extends ServiceOption {
  /** The challenge whose phrase was spoken, or its id. */
  challenge?: Challenge | Hex;
  /** Which channel of the recording to hear, counting from 1. */
  channel?: number;
}

/** Milliseconds since 1970 do not fit, so they cannot be taken for a time that hides every receipt. */
const seconds = uint(40);
const keyKind = v.picklist(["own", "derived", "account"], 'expected "own", "derived" or "account"');

/** A `name` is the wallet's own label for one identity. It never leaves the wallet. */
export class Wallet {
  /** An Ethereum wallet. It can be connected at any time. */
  provider: Provider | undefined;
  readonly #client: Client;
  readonly #keys: Keyring;
  readonly #decode: Decode;

  constructor({ network, storage, unlock, provider, decode = webAudio }: WalletOptions) {
    if (!storage) throw new InputError("the wallet needs storage for its keys, such as localStorage");
    if (!unlock) throw new InputError("the wallet encrypts its seed; pass a passphrase or a CryptoKey as `unlock`");
    this.provider = provider;
    this.#decode = decode;
    this.#client = new Client(parse(NetworkFile, network, "the network file"));
    this.#keys = new Keyring(new Keystore(storage, unlock), () => this.provider, this.#client.domain);
  }

  /** Enroll through a service's verifier, which hears the audio, and grant that service its consent. */
  async enroll(
    name: string,
    audio: Bytes | Bytes[],
    options: ServiceOption & TermOptions & EnrollmentOptions & { key?: KeyKind } = {},
  ): Promise<Enrollment> {
    const kind = parse(keyKind, options.key ?? (this.provider ? "derived" : "own"), "the kind of key");
    const verifier = serviceOf(this.#client.network, options.service).address;
    const consents = [{ verifier, terms: applyOptions(DEFAULT_TERMS, options), expiry: null }];
    if (
      (await this.names()).includes(parse(label, name, "the name")) &&
      (await this.enrollment(name)).status === "live"
    ) {
      throw new InputError(`${name} is already enrolled; renew or erase that first, or use another name`);
    }
    const plan: Plan = {
      name,
      key: () => this.#keys.create(kind),
      services: [verifier],
      consents,
      guardian: ZERO_ADDRESS,
    };
    await runEnrollment(plan, await encode(audio, this.#decode, options.channel), options, this.#client, this.#keys);
    return this.enrollment(name);
  }

  /**
   * Enroll again with the same key, consents and guardian, then erase the old enrollment. If that signs in to an
   * OpenID account, `voice` must pass its check, for the account to follow.
   */
  async renew(
    name: string,
    audio: Bytes | Bytes[],
    options: EnrollmentOptions & AccountTransferOptions = {},
  ): Promise<Enrollment> {
    const old = await this.#keys.current(name);
    if (!old.witnessed) {
      throw new InputError(
        `${name} was enrolled without any verifier hearing it; renew it with the wallet that enrolled it`,
      );
    }
    const prepare = (service: Hex, { audio, challenge }: Recording) =>
      this.#speech(name, audio, { service, challenge });
    const renewal = await planRenewal(old, this.#client, this.#keys);
    const plan = await withAccountTransfer(renewal, old.enrollment, options, this.#client, prepare);
    await runEnrollment(plan, await encode(audio, this.#decode, options.channel), options, this.#client, this.#keys);
    return this.enrollment(name);
  }

  /** Each name on this network. It reads only the storage. */
  async names(): Promise<string[]> {
    return [...new Set((await this.#keys.entries()).filter((entry) => entry.complete).map((entry) => entry.name))];
  }

  /** The name's latest enrollment. */
  async enrollment(name: string): Promise<Enrollment> {
    return enrollmentOf(await this.#keys.current(name), this.#client);
  }

  /** Read from the chain for every service, so that one granted with a stolen key shows too. */
  async consents(name: string): Promise<Consent[]> {
    return consentsOf((await this.#keys.current(name)).enrollment, this.#client);
  }

  /** Before recording: refuse a consent that is not live, and unlock the key if it will be needed. */
  async needsPhrase(name: string, options: ServiceOption = {}): Promise<boolean> {
    const [entry, verifier] = await this.#find(name, options);
    const { factors } = await this.#client.required(entry.enrollment, verifier);
    if (factors & KEY) await this.#keys.account(entry);
    return Boolean(factors & PHRASE);
  }

  /** A phrase to speak. Pass it to `verify`. */
  async challenge(name: string, options: ServiceOption & { language?: string } = {}): Promise<Challenge> {
    const [entry, verifier] = await this.#find(name, options);
    return this.#client.challenge(entry.enrollment, verifier, options.language ?? "en");
  }

  /** Check a voice. The Keccak hash of the text `action` is signed, and is in the receipt. */
  async verify(name: string, audio: Bytes, options: SpeechOptions & { action?: string } = {}): Promise<Verdict> {
    return this.#client.verify(await this.attempt(name, audio, options));
  }

  /** What `verify` would send, for a service that takes it at an endpoint of its own. */
  async attempt(
    name: string,
    audio: Bytes,
    options: SpeechOptions & { action?: string } = {},
  ): Promise<VerificationRequest> {
    // Never a raw hash, which a service could choose so that a sign-in approves something in a contract.
    const action = options.action ? hashOfText(options.action) : ZERO_HASH;
    return this.#client.attempt(await this.#speech(name, audio, options), action);
  }

  /** Check a voice for exactly this `action` of this `contract`. The attestation is null unless accepted. */
  async attest(
    name: string,
    audio: Bytes,
    options: SpeechOptions & { contract: Hex; action: Hex },
  ): Promise<Verdict & { attestation: Attestation | null }> {
    const act = {
      target: parse(address, options.contract, "the contract"),
      action: parse(hash, options.action, "the action"),
    };
    const speech = await this.#speech(name, audio, options);
    const request = await this.#client.attempt(speech, structs.Act.digest(act, this.#client.domain));
    if (!request.holder_signature) throw new NotAuthorisedError(NEEDS_KEY);
    const verdict = await this.#client.verify(request);
    return { ...verdict, attestation: attestationOf(verdict, request.holder_signature) };
  }

  /** Sign a service's own flat EIP-712 struct with this name's key. The protocol's structs are refused. */
  async sign<const F extends Fields>(name: string, type: string, fields: F, message: Values<F>): Promise<Hex> {
    if (!/^[A-Z]\w*$/.test(type) || type in structs) throw new InputError(`a service's struct cannot be named ${type}`);
    const struct = new Struct(type, fields);
    const account = await this.#keys.account(await this.#keys.current(name));
    return (await this.#client.signed(account, struct, parse(struct.schema, message, "the message"))).signature;
  }

  /** Grant or change a consent. Weakening one needs `voice`, checked as now, or the service's approval. */
  async grant(
    name: string,
    options: SpeechOptions & TermOptions & { days?: number; voice?: Bytes } = {},
  ): Promise<MinedTransaction> {
    const [[entry, verifier], { ledger }] = [await this.#find(name, options), this.#client];
    const present = await ledger.consent(entry.enrollment, verifier);
    const terms = applyOptions(termsOf(present), options);
    if (terms.identify && verifier !== witnessOf(entry)) {
      throw new InputError("a service can search only for voices that it enrolled itself; enroll with that service");
    }
    const now = await ledger.now();
    const unchanged = present.expiry > now ? present.expiry : Infinity;
    const chosen = options.days === undefined ? unchanged : now + secondsIn(options.days);
    const expiry = Math.min(chosen, (await ledger.enrollment(entry.enrollment)).expiry);
    const speech = options.voice && (await this.#speech(name, options.voice, options));
    const account = await this.#keys.account(entry);
    const services = entry.services.includes(verifier) ? entry.services : [...entry.services, verifier];
    const granting = { ...entry, services } as Entry;
    await this.#keys.keystore.save(granting);
    const mined = await this.#client.grant(account, entry.enrollment, verifier, terms, expiry, speech);
    await this.#keys.keystore.save({ ...granting, revoked: entry.revoked.filter((other) => other !== verifier) });
    return mined;
  }

  /**
   * Revoke one service's consent, or else every one, on each enrollment that is still live. Keepers obey at once.
   * Null means already revoked.
   */
  async revoke(name: string, { service }: ServiceOption = {}): Promise<MinedTransaction | null> {
    const { network, ledger } = this.#client;
    let [mined, granted] = [null as MinedTransaction | null, false];
    for (const entry of await this.#history(name)) {
      const { erased } = await ledger.enrollment(entry.enrollment);
      for (const { address } of service ? [serviceOf(network, service)] : network.verifiers) {
        if (!(await ledger.consent(entry.enrollment, address)).nonce) continue;
        granted = true;
        if (erased) continue;
        const account = await this.#keys.account(entry);
        entry.revoked = [...new Set([...entry.revoked, address])];
        await this.#keys.keystore.save(entry);
        mined = (await this.#client.revoke(account, entry.enrollment, address)) ?? mined;
      }
    }
    if (!granted) throw new NotAuthorisedError("this service was never granted a consent");
    return mined;
  }

  /** Erase every enrollment that this name has had. Its receipts stay readable. */
  async erase(name: string): Promise<MinedTransaction[]> {
    return eraseAll(await this.#history(name), this.#client, this.#keys);
  }

  /** Name an address that can revoke and erase, or nobody. A replaced guardian can still do so for seven days. */
  async appointGuardian(name: string, guardian: string | null): Promise<MinedTransaction> {
    const chosen = parse(address, guardian === null ? ZERO_ADDRESS : guardian, "the guardian's address");
    const entry = await this.#keys.current(name);
    return this.#client.appoint(await this.#keys.account(entry), entry.enrollment, chosen, entry.services[0]);
  }

  /** The address that this wallet guards `ward` with, one for each label. Null is the provider's account. */
  async guardianAddress(ward: string | null): Promise<Hex> {
    const guardian = await this.#guardian(ward);
    if (ward !== null) await this.#keys.keystore.relyOnSeed();
    return guardian.address;
  }

  async revokeAsGuardian(
    ward: string | null,
    enrollment: Hex,
    options: ServiceOption = {},
  ): Promise<MinedTransaction | null> {
    const verifier = serviceOf(this.#client.network, options.service).address;
    return this.#client.revoke(await this.#guardian(ward), parse(hash, enrollment, "the enrollment's id"), verifier);
  }

  async eraseAsGuardian(ward: string | null, enrollment: Hex): Promise<MinedTransaction | null> {
    const relayer = this.#client.network.verifiers[0]!.address;
    return this.#client.erase(await this.#guardian(ward), parse(hash, enrollment, "the enrollment's id"), relayer);
  }

  /** Every check of, and search for, each enrollment that this name has had, checked against the chain. */
  async audit(name: string, { since = 0 }: { since?: number } = {}): Promise<Report> {
    const [{ network, ledger }, start] = [this.#client, parse(seconds, since, "`since`")];
    const inquiries = [];
    for (const entry of await this.#history(name)) {
      if ((await ledger.enrollment(entry.enrollment)).holder === ZERO_ADDRESS) continue;
      inquiries.push(
        ...(await fetchHolderReceipts(this.#client, await this.#keys.account(entry), entry.enrollment, start)),
      );
    }
    return check({ version: 1, chain_id: network.chain_id, contracts: network.contracts, inquiries }, ledger);
  }

  /** The seed and the names, encrypted. `voxseal wallet restore` reads it too. It takes a few seconds. */
  backUp(passphrase: string): Promise<Uint8Array> {
    return this.#keys.keystore.backUp(passphrase);
  }

  /** Add what a backup has and this wallet lacks. Returns how many enrollments that was. */
  async restore(backup: Bytes, passphrase: string): Promise<number> {
    return this.#keys.keystore.restore(new Uint8Array(await blobOf(backup).arrayBuffer()), passphrase);
  }

  async #history(name: string) {
    return discoverRenewals(await this.#keys.history(name), this.#client, this.#keys);
  }

  #guardian(ward: string | null) {
    return this.#keys.accountFor(ward === null ? null : `guardian ${parse(label, ward, "the label")}`);
  }

  async #find(name: string, { service }: ServiceOption): Promise<[Entry, Hex]> {
    const entry = await this.#keys.current(name);
    return [entry, serviceOf(this.#client.network, service || entry.services[0]).address];
  }

  async #speech(name: string, audio: Bytes, options: SpeechOptions): Promise<Speech> {
    const [entry, verifier] = await this.#find(name, options);
    const id = typeof options.challenge === "object" ? options.challenge?.id : options.challenge;
    return {
      account: () => this.#keys.account(entry),
      enrollment: entry.enrollment,
      verifier,
      challenge: id ? parse(hash, id, "the challenge's id") : null,
      audio: (await encode(blobOf(audio), this.#decode, options.channel))[0]!,
    };
  }
}
