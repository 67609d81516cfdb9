/** What a member needs in order to read a search's receipt. */
import { concat, keccak256 } from "viem";

import type { Hex } from "./wire.ts";

/** A gallery's id stands for an enrollment's in a search's receipt: ten zero bytes, a committee and a verifier. */
const GALLERY = /^0x0{20}(.{4})/;

/** A gallery's committee, or null if this is an enrollment's id. */
export function committeeIn(subject: Hex): number | null {
  const digits = GALLERY.exec(subject)?.[1];
  return digits ? parseInt(digits, 16) : null;
}

export const isSearch = (receipt: { enrollment: Hex }) => committeeIn(receipt.enrollment) !== null;

/** A search's receipt says who was found only to someone who is given the nonce. */
export const commitTo = (found: Hex, nonce: Hex): Hex => keccak256(concat([found, nonce]));
