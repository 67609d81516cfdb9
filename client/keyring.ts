/**
 * The wallet's enrollments and keys, as they apply to one network.
 *
 * A key derived from an Ethereum wallet's signature alone would belong to any site that asked for the same
 * signature. So the signed text holds a random label, and the key also needs the seed. Both are only in storage.
 */
import { bytesToHex, concatBytes } from "viem";

import { EthereumWallet, keyAccount, type Account, type Provider } from "./accounts.ts";
import { InputError, NotAuthorisedError } from "./errors.ts";
import type { Entry, Keystore } from "./keystore.ts";
import { derive } from "./encryption.ts";
import type { Domain } from "./protocol/signing.ts";
import { matching, randomBytes, type Hex } from "./protocol/wire.ts";

/**
 * - `own`: a new key from this wallet's seed.
 * - `derived`: a new key that takes both the seed and a signature from the Ethereum wallet.
 * - `account`: the Ethereum wallet's account itself, which links every service that it is used with.
 */
export type KeyKind = "own" | "derived" | "account";

const walletAddressIn = (label: string) => /^0x[0-9a-f]{40}(?=\/)/.exec(label)?.[0] as Hex | undefined;
export const kindOf = (label: string | null): KeyKind =>
  label === null ? "account" : walletAddressIn(label) ? "derived" : "own";

export const unfinished = (name: string) => new NotAuthorisedError(`enrolling ${name} did not finish; enroll again`);

export class Keyring {
  readonly #unlocked = new Map<string, Account>();

  constructor(
    readonly keystore: Keystore,
    private readonly provider: () => Provider | undefined,
    private readonly domain: Domain,
  ) {}

  /** The name as this wallet has it. */
  async spelling(name: string): Promise<string> {
    const stored = (await this.entries()).map((entry) => entry.name);
    return matching(name, stored).sort()[0] ?? name.normalize();
  }

  /** The latest last. */
  async entries(name?: string): Promise<Entry[]> {
    const { chainId, contract } = this.domain;
    const { records } = await this.keystore.read();
    return records.filter((e) => e.chain_id === chainId && e.contract === contract && (name ?? e.name) === e.name);
  }

  async history(name: string): Promise<Entry[]> {
    const entries = await this.entries(name);
    if (entries.length) return entries;
    throw new NotAuthorisedError(`${name} is not enrolled on this network from this wallet; enroll first`);
  }

  /** The enrollment that was in use when this wallet last looked. */
  async current(name: string): Promise<Entry> {
    const entry = (await this.history(name)).findLast(({ complete }) => complete);
    if (!entry) throw unfinished(name);
    return entry;
  }

  /** Those begun since then. */
  async pending(name: string): Promise<Entry[]> {
    const entries = await this.entries(name);
    return entries.slice(entries.findLastIndex(({ complete }) => complete) + 1);
  }

  /** Each name gets an unrelated key, so that services cannot link a person by address. */
  async create(kind: KeyKind): Promise<{ label: string | null; account: Account }> {
    const random = bytesToHex(randomBytes(16)).slice(2);
    const label =
      kind === "account" ? null : kind === "own" ? random : `${await this.#ethereumWallet.address()}/${random}`;
    const account = await this.#newAccount(label);
    if (label && kind === "derived" && (await this.#newAccount(label)).address !== account.address) {
      throw new InputError(
        'this Ethereum wallet signs differently each time, so it cannot unlock a key; choose key "own" or "account"',
      );
    }
    if (label) this.#unlocked.set(label, account);
    return { label, account };
  }

  async #newAccount(label: string | null): Promise<Account> {
    return label === null ? this.#ethereumWallet.account() : (await this.#accounts(label).next()).value!;
  }

  async account({ key_label: label, holder }: Entry): Promise<Account> {
    if (label === null) return this.#ethereumWallet.account(holder);
    const unlocked = this.#unlocked.get(label);
    for await (const account of unlocked ? [unlocked] : this.#accounts(label)) {
      if (account.address !== holder) continue;
      this.#unlocked.set(label, account);
      return account;
    }
    throw new NotAuthorisedError(`that does not unlock ${holder}; use the Ethereum wallet that it was enrolled with`);
  }

  /** Every account that may have been given out for this label. The first is the one to give out now. */
  async guardians(ward: string | null): Promise<Account[]> {
    if (ward === null) return [await this.#ethereumWallet.account()];
    const found = [];
    for (const spelling of new Set([ward.normalize(), ward, ward.normalize("NFD")])) {
      for await (const account of this.#accounts(`guardian ${spelling}`)) found.push(account);
    }
    return found;
  }

  /** The account with this label from each seed. */
  async *#accounts(label: string): AsyncGenerator<Account, undefined> {
    const signer = walletAddressIn(label);
    const signature = signer ? [await this.#ethereumWallet.signText(signer, unlockingText(label))] : [];
    for await (const seed of this.keystore.seeds()) {
      yield keyAccount(derive(concatBytes([seed, ...signature]), `holder ${label}`));
    }
  }

  get #ethereumWallet(): EthereumWallet {
    const provider = this.provider();
    if (!provider) throw new InputError("this key needs an Ethereum wallet; give the wallet its provider");
    return new EthereumWallet(provider);
  }
}

/** Part of every derived key. Changing one letter would lock their holders out. */
const unlockingText = (label: string) =>
  `Unlock your Voxseal voice identity on this device.\n\nThis sends no transaction and costs nothing.\n\nIdentity: ${label}`;
