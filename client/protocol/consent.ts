/** What a consent asks for, and why the contract may refuse a check. */
import { NotAuthorisedError } from "../errors.ts";

export const SCOPE_VERIFY = 1;
export const SCOPE_IDENTIFY = 2;

/** What is checked beside the voice. A consent's waivers use the same bits. */
export const KEY = 1;
export const PHRASE = 2;
/** Not a factor, and never waived: it says that the service holds this person's key. */
const HOSTED = 4;

export const factorsLeftBy = (waivers: number) => ~waivers & (KEY | PHRASE);

export function factorNames(factors: number): string[] {
  const key = factors & HOSTED ? ["service-held key"] : factors & KEY ? ["key"] : [];
  return [...key, "voice", ...(factors & PHRASE ? ["phrase"] : [])];
}

/** As `Identities.Status`. */
export const STATUSES = [
  "NOT_ENROLLED",
  "ERASED",
  "ENROLLMENT_EXPIRED",
  "NO_CONSENT",
  "REVOKED",
  "CONSENT_EXPIRED",
  "VERIFIER_SUSPENDED",
  "ALLOWED",
  "UNLICENSED",
] as const;

export const REFUSALS: Record<Exclude<(typeof STATUSES)[number], "ALLOWED">, string> = {
  NOT_ENROLLED: "this enrollment is not on the chain; enroll first",
  ERASED: "this enrollment was erased; enroll again to be verified",
  ENROLLMENT_EXPIRED: "this enrollment has expired; renew it",
  NO_CONSENT: "this service has no consent to check this voice; the holder can grant one",
  REVOKED: "this service's consent was revoked; the holder can grant a new one",
  CONSENT_EXPIRED: "this service's consent has expired; the holder can grant a new one",
  VERIFIER_SUSPENDED: "this service's verifier is suspended; ask the network's administrator",
  UNLICENSED: "this service's licence for the voice model has lapsed; its operator can renew it",
};

export function requireAllowed(number: number): void {
  const status = STATUSES[number] ?? "NOT_ENROLLED";
  if (status !== "ALLOWED") throw new NotAuthorisedError(REFUSALS[status]);
}
