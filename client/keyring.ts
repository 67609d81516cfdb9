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
import { randomBytes, type Hex } from "./protocol/wire.ts";

/**
 * - `own`: a new key from this wallet's seed.
 * - `derived`: a new key that takes both the seed and a signature from the Ethereum wallet.
 * - `account`: the Ethereum wallet's account itself, which links every service that it is used with.
 */
export type KeyKind = "own" | "derived" | "account";

const walletAddressIn = (label: string) => /^0x[0-9a-f]{40}(?=\/)/.exec(label)?.[0] as Hex | undefined;
export const kindOf = (label: string | null): KeyKind =>
  label === null ? "account" : walletAddressIn(label) ? "derived" : "own";

export class Keyring {
  readonly #unlocked = new Map<string, Account>();

  constructor(
    readonly keystore: Keystore,
    private readonly provider: () => Provider | undefined,
    private readonly domain: Domain,
  ) {}

  /** Oldest first. */
  async entries(name?: string): Promise<Entry[]> {
    const { chainId, contract } = this.domain;
    const { records } = await this.keystore.read();
    return records.filter((e) => e.chain_id === chainId && e.contract === contract && (name ?? e.name) === e.name);
  }

  async history(name: string): Promise<Entry[]> {
    const entries = await this.entries(String(name)); // A name left out must not mean every name.
    if (entries.length) return entries;
    throw new NotAuthorisedError(`${name} is not enrolled on this network from this wallet; enroll first`);
  }

  async current(name: string): Promise<Entry> {
    const entry = (await this.history(name)).findLast(({ complete }) => complete);
    if (!entry) throw new NotAuthorisedError(`enrolling ${name} did not finish; enroll again`);
    return entry;
  }

  /** Each name gets an unrelated key, so that services cannot link a person by address. */
  async create(kind: KeyKind): Promise<{ label: string | null; account: Account }> {
    const random = bytesToHex(randomBytes(16)).slice(2);
    const label =
      kind === "account" ? null : kind === "own" ? random : `${await this.#ethereumWallet.address()}/${random}`;
    const account = await this.accountFor(label);
    if (label && kind === "derived" && (await this.accountFor(label)).address !== account.address) {
      throw new InputError(
        'this Ethereum wallet signs differently each time, so it cannot unlock a key; choose key "own" or "account"',
      );
    }
    if (label) this.#unlocked.set(label, account);
    return { label, account };
  }

  async accountFor(label: string | null): Promise<Account> {
    if (label === null) return this.#ethereumWallet.account();
    const signer = walletAddressIn(label);
    const signature = signer ? [await this.#ethereumWallet.signText(signer, unlockingText(label))] : [];
    return keyAccount(derive(concatBytes([await this.keystore.seed(), ...signature]), `holder ${label}`));
  }

  async account({ key_label: label, holder }: Entry): Promise<Account> {
    if (label === null) return this.#ethereumWallet.account(holder);
    const account = this.#unlocked.get(label) ?? (await this.accountFor(label));
    if (account.address !== holder) {
      throw new NotAuthorisedError(`that does not unlock ${holder}; use the Ethereum wallet that it was enrolled with`);
    }
    this.#unlocked.set(label, account);
    return account;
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
