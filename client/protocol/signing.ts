/** EIP-712. Every signed message is a flat struct under one domain, which names the chain and the contract. */
import * as v from "valibot";
import { hashTypedData, numberToHex, recoverAddress } from "viem";

import { address, hash, uint, type Hex, type Schema } from "./wire.ts";

export interface Domain {
  chainId: number;
  /** The Identities contract. */
  contract: Hex;
}

export type FieldType = "address" | "bytes32" | "string" | "uint8" | "uint16" | "uint32" | "uint40";
/** A struct's fields in order, named as in JSON. */
export type Fields = Readonly<Record<string, FieldType>>;
export type Values<F extends Fields> = {
  -readonly [K in keyof F]: F[K] extends `uint${string}` ? number : F[K] extends "string" ? string : Hex;
};

/** The argument of a wallet's `eth_signTypedData_v4`. */
export type TypedData = {
  types: Record<string, { name: string; type: string }[]>;
  primaryType: string;
  domain: Record<string, unknown>;
  message: Record<string, unknown>;
};

const DOMAIN_FIELDS = { name: "string", version: "string", chainId: "uint256", verifyingContract: "address" };
const ORDER = 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n;
const SCHEMAS = {
  address,
  bytes32: hash,
  string: v.string(),
  uint8: uint(8),
  uint16: uint(16),
  uint32: uint(32),
  uint40: uint(40),
};

const camel = (name: string) => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
const members = (fields: object) => Object.entries(fields).map(([name, type]) => ({ name: camel(name), type }));

/** The key that signed, accepting exactly the forms of signature that OpenZeppelin's ECDSA does. */
async function signerOf(hash: Hex, signature: Hex): Promise<Hex | null> {
  if (!/^0x.{128}1[bc]$/.test(signature) || BigInt(`0x${signature.slice(66, 130)}`) > ORDER / 2n) return null;
  return recoverAddress({ hash, signature }).then(
    (signer) => signer.toLowerCase() as Hex,
    () => null,
  );
}

/**
 * A key's signature in the one form that is accepted: hardware wallets may give a `v` of 0 or 1, and key services
 * a high `s`. Any other, such as a contract wallet's, is left alone.
 */
export async function canonical(data: TypedData, signature: Hex, signer: Hex): Promise<Hex> {
  const s = BigInt(`0x0${signature.slice(66, 130)}`);
  if (s >= ORDER) return signature;
  const low = signature.slice(0, 66) + numberToHex(s > ORDER / 2n ? ORDER - s : s, { size: 32 }).slice(2);
  for (const candidate of [`${low}1b`, `${low}1c`] as Hex[]) {
    if ((await signerOf(hashTypedData(data), candidate)) === signer) return candidate;
  }
  return signature;
}

export class Struct<const F extends Fields> {
  /** @internal */
  readonly schema: Schema<Values<F>>;

  constructor(
    readonly name: string,
    readonly fields: F,
  ) {
    const entries = Object.entries(fields).map(([field, type]) => [field, SCHEMAS[type]]);
    this.schema = v.strictObject(Object.fromEntries(entries)) as Schema<Values<F>>;
  }

  typedData(message: Values<F>, { chainId, contract }: Domain): TypedData {
    return {
      types: { EIP712Domain: members(DOMAIN_FIELDS), [this.name]: members(this.fields) },
      primaryType: this.name,
      domain: { name: "Voxseal", version: "1", chainId, verifyingContract: contract },
      message: Object.fromEntries(Object.keys(this.fields).map((field) => [camel(field), message[field]])),
    };
  }

  digest(message: Values<F>, domain: Domain): Hex {
    return hashTypedData(this.typedData(message, domain));
  }

  signer(message: Values<F>, signature: Hex, domain: Domain): Promise<Hex | null> {
    return signerOf(this.digest(message, domain), signature);
  }
}
