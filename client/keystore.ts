/** What a wallet keeps: its seed, and which enrollments each name has had. */
import * as v from "valibot";
import { bytesToHex, bytesToString, hexToBytes, stringToBytes } from "viem";

import { InputError } from "./errors.ts";
import { FileCipher, type Secret } from "./encryption.ts";
import { address, blob, count, hash, parseJson, randomBytes, type Hex } from "./protocol/wire.ts";

/**
 * Where the wallet keeps one string, which holds its names and its encrypted seed. `localStorage` fits. So does
 * anything that answers asynchronously.
 */
export interface WalletStorage {
  getItem(key: string): string | null | undefined | Promise<string | null | undefined>;
  setItem(key: string, value: string): unknown;
}

/** What the stored seed is encrypted under, or a function that is called when that is needed. */
export type Unlock = Secret | (() => Secret | Promise<Secret>);

const ITEM = "voxseal.wallet";

/** One enrollment. Erased ones stay, so that their receipts can still be read. */
const Entry = v.looseObject({
  name: v.string(),
  chain_id: count,
  contract: address,
  enrollment: hash,
  holder: address,
  /** What the holder's key is derived from, or null for an Ethereum wallet's own account. */
  key_label: v.nullable(v.string()),
  /** The first is the one enrolled with. The chain says which have a consent. */
  services: v.tupleWithRest([address], address),
  witnessed: v.boolean(),
  /** Whether this wallet has seen it in use. Until then it may have been cancelled or interrupted. */
  complete: v.boolean(),
});
export type Entry = v.InferOutput<typeof Entry>;

/** The verifier that heard the enrollment, and so the only one that can search for it. */
export const witnessOf = (entry: Entry): Hex | null => (entry.witnessed ? entry.services[0] : null);

/** How far the chain's events have been read for one address, and what was in them. */
const Scan = v.object({
  version: v.literal(1),
  next_block: count,
  found: v.array(v.object({ enrollment: hash, block: count, tag: v.nullable(blob) })),
});
export type Scan = v.InferOutput<typeof Scan>;

const Contents = v.object({
  version: v.picklist([1, 2]),
  /** Encrypted by a `FileCipher`. New keys come from this one. */
  seed: v.nullable(blob),
  /** From backups of other wallets. They make the version 2. */
  other_seeds: v.optional(v.array(blob)),
  records: v.array(Entry),
  /** A cache, which is in no backup. */
  scans: v.fallback(v.record(v.string(), Scan), () => ({})),
});
type Contents = v.InferOutput<typeof Contents>;

const seedsOf = ({ seed, other_seeds = [] }: Contents) => (seed ? [seed, ...other_seeds] : []);
const withSeeds = ([seed, ...others]: Hex[]) =>
  others.length ? { version: 2, seed, other_seeds: others } : { version: 1, seed: seed ?? null };
const hasNames = ({ records }: Contents) => records.some(({ complete, key_label }) => complete && key_label);

/** Each storage's last edit, and the names being enrolled in it. Several wallets may have the same storage. */
const lastEdits = new WeakMap<WalletStorage, Promise<unknown>>();
const beingEnrolled = new WeakMap<WalletStorage, Set<string>>();
/** A browser's locks also reach the origin's other tabs, which share its storage. */
const webLocks = (): LockManager | undefined => globalThis.navigator?.locks;

export class Keystore {
  /** Each seed by its ciphertext, since decrypting one may take seconds and a prompt. */
  readonly #opened = new Map<Hex, Uint8Array>();

  constructor(
    private readonly storage: WalletStorage,
    private readonly unlock: Unlock,
  ) {}

  async read(): Promise<Contents> {
    const text = await this.storage.getItem(ITEM);
    return text == null
      ? { version: 1, seed: null, records: [], scans: {} }
      : parseJson(Contents, text, "the stored wallet");
  }

  async seed(): Promise<Uint8Array> {
    const { seed } = await this.read();
    if (seed) return this.#open(seed);
    const fresh = await this.#seal(randomBytes(32));
    return this.#open(await this.#edit((contents) => (contents.seed ??= fresh)));
  }

  /** Starting with `seed`. */
  async *seeds(): AsyncIterable<Uint8Array> {
    yield this.seed();
    for (const sealed of (await this.read()).other_seeds ?? []) yield this.#open(sealed);
  }

  /** As the latest. */
  async save(entry: Entry): Promise<void> {
    await this.#edit((contents) => {
      contents.records = [...contents.records.filter(({ enrollment }) => enrollment !== entry.enrollment), entry];
    });
  }

  async saveScan(name: string, scan: Scan): Promise<void> {
    await this.#edit(({ scans }) => (scans[name] = scan));
  }

  async backUp(passphrase: string): Promise<Uint8Array> {
    const [cipher, contents] = [new FileCipher(passphrase), await this.read()];
    if (!contents.seed && !contents.records.length) throw new InputError("there is no wallet to back up; enroll first");
    const seeds: Hex[] = [];
    for (const sealed of seedsOf(contents))
      seeds.push(bytesToHex(await cipher.write("wallet", await this.#open(sealed))));
    return cipher.write(
      "wallet backup",
      stringToBytes(JSON.stringify({ ...withSeeds(seeds), records: contents.records })),
    );
  }

  /** A guardian's wallet can join any other. Two that both have names could confuse two people. */
  async restore(backup: Uint8Array, passphrase: string): Promise<number> {
    const cipher = new FileCipher(passphrase);
    const saved = parseJson(Contents, bytesToString(await cipher.read("wallet backup", backup)), "the backup");
    const theirs: Uint8Array[] = [];
    for (const sealed of seedsOf(saved)) theirs.push(await cipher.read("wallet", hexToBytes(sealed)));
    return this.#edit(async (contents) => {
      const [seeds, ours] = [seedsOf(contents), new Set<Hex>()];
      for (const sealed of theirs.length ? seeds : []) ours.add(bytesToHex(await this.#open(sealed)));
      const added = theirs.filter((seed) => !ours.has(bytesToHex(seed)));
      if (added.length === theirs.length && hasNames(contents) && hasNames(saved)) {
        throw new InputError(
          "this storage has another wallet; restore into an empty one, such as a new browser profile",
        );
      }
      for (const seed of added) seeds.push(await this.#seal(seed));
      Object.assign(contents, withSeeds(seeds));

      // In the backup's order, since it may know of a renewal that this wallet does not.
      const [merged, known] = [new Map(saved.records.map((entry) => [entry.enrollment, entry])), contents.records];
      for (const entry of known) {
        if (entry.complete || !merged.has(entry.enrollment)) merged.set(entry.enrollment, entry);
      }
      contents.records = [...merged.values()];
      return merged.size - known.length;
    });
  }

  /** Refuses if anything else is enrolling this name. Withdrawals take no notice of it. */
  async enrolling(name: string, work: () => Promise<void>): Promise<void> {
    const [lock, held] = [`${ITEM} ${name.normalize()}`, beingEnrolled.get(this.storage) ?? new Set<string>()];
    const refuse = () => Promise.reject(new InputError(`${name} is already being enrolled; wait for that to end`));
    if (held.has(lock)) return refuse();
    beingEnrolled.set(this.storage, held.add(lock));
    try {
      await (webLocks()?.request(lock, { ifAvailable: true }, (granted) => (granted ? work() : refuse())) ?? work());
    } finally {
      held.delete(lock);
    }
  }

  async #cipher(): Promise<FileCipher> {
    return new FileCipher(typeof this.unlock === "function" ? await this.unlock() : this.unlock);
  }

  async #seal(seed: Uint8Array): Promise<Hex> {
    const sealed = bytesToHex(await (await this.#cipher()).write("wallet", seed));
    this.#opened.set(sealed, seed);
    return sealed;
  }

  async #open(sealed: Hex): Promise<Uint8Array> {
    const seed = this.#opened.get(sealed) ?? (await (await this.#cipher()).read("wallet", hexToBytes(sealed)));
    this.#opened.set(sealed, seed);
    return seed;
  }

  /** One at a time, each on what is stored now, so that no edit undoes another. */
  #edit<T>(change: (contents: Contents) => T | Promise<T>): Promise<T> {
    const apply = async () => {
      const contents = await this.read();
      const result = await change(contents);
      await this.storage.setItem(ITEM, JSON.stringify(contents));
      return result;
    };
    const last = lastEdits.get(this.storage) ?? Promise.resolve();
    const edit = last.then(async (): Promise<T> => await (webLocks()?.request(ITEM, apply) ?? apply()));
    const finished = edit.catch(() => {}); // Its own caller hears of a failure.
    lastEdits.set(this.storage, finished);
    return edit;
  }
}
