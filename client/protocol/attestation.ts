/** An accepted check, in the form that a contract takes. */
import { NotAuthorisedError } from "../errors.ts";
import { KEY } from "./consent.ts";
import type { Verdict } from "./verdict.ts";
import type { Hex } from "./wire.ts";

/** As `Attested.Attestation`, so viem and ethers take it as an argument unchanged. */
export interface Attestation {
  nonce: Hex;
  expiry: number;
  check: Hex;
  factors: number;
  consent: number;
  holderSignature: Hex;
  keeperSignatures: Hex[];
}

export const NEEDS_KEY = "an attestation needs the key as well as the voice; grant a consent that is not voice-only";

/** Null unless the voice was accepted. */
export function attestationOf(verdict: Verdict, holderSignature: Hex | null): Attestation | null {
  const [first] = verdict.decisions;
  if (!verdict.accepted || !first) return null;
  const { check, factors, consent } = first.decision;
  if (!holderSignature || !(factors & KEY)) throw new NotAuthorisedError(NEEDS_KEY);
  const { nonce, expiry } = verdict.attempt;
  const keeperSignatures = verdict.decisions.map((signed) => signed.signature);
  return { nonce, expiry, check, factors, consent, holderSignature, keeperSignatures };
}
