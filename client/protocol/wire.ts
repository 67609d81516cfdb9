/** The types that messages are made of. In JSON, all binary values are 0x-prefixed hexadecimal. */
import * as v from "valibot";
import { bytesToHex, keccak256, stringToBytes } from "viem";

import { InputError } from "../errors.ts";

export type Hex = `0x${string}`;

export const ZERO_ADDRESS: Hex = `0x${"00".repeat(20)}`;
export const ZERO_HASH: Hex = `0x${"00".repeat(32)}`;

const hex = (pattern: RegExp, message: string) =>
  v.pipe(
    v.string(message),
    v.regex(pattern, message),
    v.transform((text) => text.toLowerCase() as Hex),
  );

export const address = hex(/^0x[0-9a-fA-F]{40}$/, "expected 0x and 40 hexadecimal digits");
export const hash = hex(/^0x[0-9a-fA-F]{64}$/, "expected 0x and 64 hexadecimal digits");
export const blob = hex(/^0x(?:[0-9a-fA-F]{2})*$/, "expected 0x-prefixed hexadecimal");
export const between = (least: number, most: number) => {
  const message = `expected a whole number from ${least} to ${most}`;
  return v.pipe(v.number(message), v.integer(message), v.minValue(least, message), v.maxValue(most, message));
};
export const uint = (bits: number) => between(0, 2 ** bits - 1);
export const count = uint(53);
export const label = v.pipe(
  v.string("expected text"),
  v.regex(/^\P{Cc}{1,100}$/u, "expected from 1 to 100 characters, with no control character"),
);

/** The names that `typed` may mean, since an accent may be part of its letter or follow it. An exact match wins. */
export const matching = (typed: string, names: string[]) =>
  names.includes(typed) ? [typed] : names.filter((name) => name.normalize() === typed.normalize());

export type Schema<T> = v.GenericSchema<unknown, T>;

/** Validate something that the caller supplied. */
export function parse<T>(schema: Schema<T>, value: unknown, what: string): T {
  const result = v.safeParse(schema, value, { abortEarly: true, message: "missing, or of another type" });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw new InputError(`${what} is not valid (${[v.getDotPath(issue), issue.message].filter(Boolean).join(": ")})`);
}

export function parseJson<T>(schema: Schema<T>, text: string, what: string): T {
  return parse(v.pipe(v.string(), v.parseJson({}, "expected JSON"), schema), text, what);
}

export const randomBytes = (length: number) => crypto.getRandomValues(new Uint8Array(length));
export const randomHash = (): Hex => bytesToHex(randomBytes(32));
export const hashOfText = (text: string): Hex => keccak256(stringToBytes(text));

/** Whether two validated values are the same. Validation puts every object's keys in one order. */
export const deepEqual = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);
