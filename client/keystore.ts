/** What a wallet keeps: one seed, and which enrollments each name has had. */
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
  /** Every verifier ever granted a consent. The first is the one enrolled with. */
  services: v.tupleWithRest([address], address),
  /** Kept here as well, so that renewing cannot revive a consent whose revocation nobody relayed. */
  revoked: v.optional(v.array(address), []),
  witnessed: v.boolean(),
  /** Until then, enrolling may have been interrupted, and whatever reached the chain is erased next time. */
  complete: v.boolean(),
});
export type Entry = v.InferOutput<typeof Entry>;

/** The verifier that heard the enrollment, and so the only one that can search for it. */
export const witnessOf = (entry: Entry): Hex | null => (entry.witnessed ? entry.services[0] : null);

const Contents = v.object({
  version: v.literal(1),
  /** Encrypted by a `FileCipher`. */
  seed: v.nullable(blob),
  records: v.array(Entry),
  /** Whether a key from the seed may be known to anyone. Until then, a backup's seed may replace it. */
  relied_on: v.optional(v.boolean()),
});
type Contents = v.InferOutput<typeof Contents>;

/** Each storage's last edit. Several wallets may have the same one. */
const lastEdits = new WeakMap<WalletStorage, Promise<unknown>>();

export class Keystore {
  /** Each seed by its ciphertext, since decrypting one may take seconds and a prompt. */
  readonly #opened = new Map<Hex, Uint8Array>();

  constructor(
    private readonly storage: WalletStorage,
    private readonly unlock: Unlock,
  ) {}

  async read(): Promise<Contents> {
    const text = await this.storage.getItem(ITEM);
    return text == null ? { version: 1, seed: null, records: [] } : parseJson(Contents, text, "the stored wallet");
  }

  async seed(): Promise<Uint8Array> {
    const { seed } = await this.read();
    if (seed) return this.#open(seed);
    const fresh = await this.#seal(randomBytes(32));
    return this.#open(await this.#edit((contents) => (contents.seed ??= fresh)));
  }

  async save(entry: Entry): Promise<void> {
    await this.#edit(({ records }) => {
      const index = records.findIndex(({ enrollment }) => enrollment === entry.enrollment);
      records[index < 0 ? records.length : index] = entry;
    });
  }

  /** Before a key from the seed is put to use. */
  async relyOnSeed(): Promise<void> {
    await this.#edit((contents) => (contents.relied_on = true));
  }

  async backUp(passphrase: string): Promise<Uint8Array> {
    const [cipher, contents] = [new FileCipher(passphrase), await this.read()];
    if (!contents.seed && !contents.records.length) throw new InputError("there is no wallet to back up; enroll first");
    const seed = contents.seed && bytesToHex(await cipher.write("wallet", await this.#open(contents.seed)));
    return cipher.write(
      "wallet backup",
      stringToBytes(JSON.stringify({ version: 1, seed, records: contents.records })),
    );
  }

  async restore(backup: Uint8Array, passphrase: string): Promise<number> {
    const cipher = new FileCipher(passphrase);
    const saved = parseJson(Contents, bytesToString(await cipher.read("wallet backup", backup)), "the backup");
    const seed = saved.seed && (await cipher.read("wallet", hexToBytes(saved.seed)));
    return this.#edit(async (contents) => {
      const kept = contents.relied_on && contents.seed;
      if (seed && kept && bytesToHex(seed) !== bytesToHex(await this.#open(kept))) {
        throw new InputError(
          "this storage has another wallet; restore into an empty one, such as a new browser profile",
        );
      }
      // In the backup's order, since it may know of a renewal that this wallet does not.
      const merged = new Map(saved.records.map((entry) => [entry.enrollment, entry]));
      for (const entry of contents.records) {
        if (entry.complete || !merged.has(entry.enrollment)) merged.set(entry.enrollment, entry);
      }
      const added = merged.size - contents.records.length;
      contents.records = [...merged.values()];
      if (seed && !kept) Object.assign(contents, { seed: await this.#seal(seed), relied_on: true });
      return added;
    });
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
    // A browser's lock also orders the origin's other tabs, which share its storage.
    const locks: LockManager | undefined = globalThis.navigator?.locks;
    const last = lastEdits.get(this.storage) ?? Promise.resolve();
    const edit = last.then(async (): Promise<T> => (locks ? await locks.request(ITEM, apply) : apply()));
    const finished = edit.catch(() => {}); // Its own caller hears of a failure.
    lastEdits.set(this.storage, finished);
    return edit;
  }
}
