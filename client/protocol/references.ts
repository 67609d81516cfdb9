/** A short form of an enrollment's id, for a person to read out: fifteen digits of the id, and a Damm check digit. */
import { InputError } from "../errors.ts";
import { hash, parse, type Hex } from "./wire.ts";

const DAMM = "0317598642709215486342068713591750983426612304597836742095815869720134894536201794386172052581436790";

const checkDigit = (digits: string) => [...digits].reduce((interim, digit) => DAMM[Number(interim + digit)]!, "0");
const grouped = (digits: string) => digits.match(/..../g)!.join("-");

/** Such as "9229-5351-0464-4278". A guardian or a service can use it in place of the id. */
export function referenceOf(enrollment: Hex): string {
  const digits = String(BigInt(parse(hash, enrollment, "the enrollment's id")) % 10n ** 15n).padStart(15, "0");
  return grouped(digits + checkDigit(digits));
}

/** An id, or a reference as `referenceOf` writes it, however it was spaced. */
export function readIdOrReference(text: string): string {
  const digits = String(text)
    .replace(/[\s.\p{Pd}]/gu, "")
    .toLowerCase();
  if (digits.startsWith("0x")) return parse(hash, digits, "the enrollment's id");
  if (!/^\d{16}$/.test(digits)) {
    throw new InputError("give the enrollment's reference, which has 16 digits, or its id, which begins with 0x");
  }
  if (checkDigit(digits) !== "0") {
    throw new InputError("one of this reference's digits is wrong; check it, and enter it again");
  }
  return grouped(digits);
}
