/** Encrypting under a passphrase or a key, in the format of the Python wallet's backups. */
import { argon2idAsync } from "@noble/hashes/argon2.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, bytesToNumber, concatBytes, numberToBytes, stringToBytes } from "viem";

import { InputError, NotAuthorisedError } from "./errors.ts";
import { randomBytes } from "./protocol/wire.ts";

/** A passphrase, or a WebCrypto key for AES-GCM. */
export type Secret = string | CryptoKey;

const SALT_LENGTH = 16;
const NONCE_LENGTH = 12;

const bind = (context: string) => Uint8Array.from(stringToBytes(`voxseal/1 ${context}`));
const header = (kind: string) => stringToBytes(`voxseal ${kind} 1\n`);
const gcm = (iv: BufferSource, context: string) => ({ name: "AES-GCM", iv, additionalData: bind(context) });
const isCipherKey = (key: CryptoKey) =>
  key.algorithm?.name === "AES-GCM" && key.usages.includes("encrypt") && key.usages.includes("decrypt");

export const derive = (secret: Uint8Array, purpose: string) => hkdf(sha256, secret, undefined, bind(purpose), 32);

/** Key derivation takes seconds, so the files written by one FileCipher share a salt. Each is bound to its kind. */
export class FileCipher {
  readonly #secret: Secret;
  readonly #salt = randomBytes(SALT_LENGTH);
  readonly #keys = new Map<string, CryptoKey>();

  constructor(secret: Secret) {
    if (!secret) throw new InputError("the passphrase is empty; choose one");
    if (typeof secret !== "string" && !isCipherKey(secret)) {
      throw new InputError("pass a passphrase, or a CryptoKey that can encrypt and decrypt with AES-GCM");
    }
    this.#secret = secret;
  }

  /** A header line, a salt, then numbered chunks that end with an empty one, so that a cut shows. */
  async write(kind: string, content: Uint8Array): Promise<Uint8Array> {
    const key = await this.#deriveKey(this.#salt);
    const parts = [header(kind), this.#salt];
    for (const [number, chunk] of [Uint8Array.from(content), new Uint8Array()].entries()) {
      const nonce = randomBytes(NONCE_LENGTH);
      const sealed = new Uint8Array(await crypto.subtle.encrypt(gcm(nonce, `${kind} ${number}`), key, chunk));
      parts.push(numberToBytes(NONCE_LENGTH + sealed.length, { size: 4 }), nonce, sealed);
    }
    return concatBytes(parts);
  }

  async read(kind: string, file: Uint8Array): Promise<Uint8Array> {
    let offset = 0;
    const take = (length: number) => Uint8Array.from(file.subarray(offset, (offset += length)));
    const [start, salt] = [take(header(kind).length), take(SALT_LENGTH)];
    if (bytesToHex(start) !== bytesToHex(header(kind)) || salt.length !== SALT_LENGTH) {
      throw new InputError(`this is not a ${kind} that this version of Voxseal can read`);
    }
    const key = await this.#deriveKey(salt);
    const damaged = new InputError(`this ${kind} is damaged or cut short; use another copy`);
    const secret = typeof this.#secret === "string" ? "passphrase" : "key";
    const chunks: Uint8Array[] = [];
    while (chunks.at(-1)?.length !== 0) {
      const sealed = take(offset < file.length ? bytesToNumber(take(4)) : 0);
      if (offset > file.length || !sealed.length) throw damaged;
      const chunk = await crypto.subtle
        .decrypt(gcm(sealed.slice(0, NONCE_LENGTH), `${kind} ${chunks.length}`), key, sealed.slice(NONCE_LENGTH))
        .catch(() => {
          throw chunks.length ? damaged : new NotAuthorisedError(`the ${secret} does not open this ${kind}`);
        });
      chunks.push(new Uint8Array(chunk));
    }
    return concatBytes(chunks);
  }

  /** Argon2id with RFC 9106's second recommended parameters. */
  async #deriveKey(salt: Uint8Array): Promise<CryptoKey> {
    if (typeof this.#secret !== "string") return this.#secret;
    let key = this.#keys.get(bytesToHex(salt));
    if (!key) {
      const passphrase = this.#secret.normalize("NFKC"); // Keyboards compose accents differently.
      const raw = await argon2idAsync(passphrase, salt, { t: 3, p: 4, m: 64 * 1024, dkLen: 32 });
      key = await crypto.subtle.importKey("raw", Uint8Array.from(raw), "AES-GCM", false, ["encrypt", "decrypt"]);
      this.#keys.set(bytesToHex(salt), key);
    }
    return key;
  }
}
