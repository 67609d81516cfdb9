/**
 * Which enrollments are one voice. A key that a wallet made has one. An Ethereum account may have several, so each
 * nonce carries a tag that says which. The nonce is in the anchoring transaction, where any device can read it.
 */
import { bytesToHex, concat, slice } from "viem";

import { enrollmentId } from "./manifest.ts";
import { randomBytes, type Hex } from "./wire.ts";

/** "vox1". It also promises that the enrollment is anchored only after its holder has confirmed it. */
const MARK = "0x766f7831";
const TAG_BYTES = 12;
/** The tag of a key that has only one voice. */
export const WHOLE_KEY = bytesToHex(new Uint8Array(TAG_BYTES));

export const newTag = () => bytesToHex(randomBytes(TAG_BYTES));
/** The tag that continues an Ethereum account's voice from an enrollment which has none. */
export const tagAfter = (untagged: Hex) => slice(untagged, 0, TAG_BYTES);
export const newNonce = (tag: Hex) => concat([MARK, tag, bytesToHex(randomBytes(16))]);

/** Looked for at every offset, because a relayer may wrap the call in one of its own. */
export function tagIn(calldata: Hex, holder: Hex, enrollment: Hex): Hex | null {
  const candidates = calldata.matchAll(new RegExp(`(?=(${MARK.slice(2)}.{56}))`, "g"));
  const nonce = [...candidates]
    .map(([, found]): Hex => `0x${found}`)
    .find((n) => enrollmentId(holder, n) === enrollment);
  return nonce ? slice(nonce, 4, 4 + TAG_BYTES) : null;
}
