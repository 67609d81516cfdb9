/** EIP-712. Every signed message is a flat struct under one domain, which names the chain and the contract. */
import * as v from "valibot";
import { hashTypedData, recoverAddress } from "viem";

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
const HALF_ORDER = 0x7fffffffffffffffffffffffffffffff5d576e7357a4501ddfe92f46681b20a0n;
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

  /** The key that signed, accepting exactly the forms of signature that OpenZeppelin's ECDSA does. */
  async signer(message: Values<F>, signature: Hex, domain: Domain): Promise<Hex | null> {
    if (!/^0x.{128}1[bc]$/.test(signature) || BigInt(`0x${signature.slice(66, 130)}`) > HALF_ORDER) return null;
    return recoverAddress({ hash: this.digest(message, domain), signature }).then(
      (signer) => signer.toLowerCase() as Hex,
      () => null,
    );
  }
}
