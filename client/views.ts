/** An enrollment and its consents, as the chain has them now. Times are seconds since 1970. */
import type { Client } from "./client.ts";
import { kindOf, type KeyKind } from "./keyring.ts";
import { witnessOf, type Entry } from "./keystore.ts";
import { factorNames, factorsLeftBy } from "./protocol/consent.ts";
import { ZERO_ADDRESS, type Hex } from "./protocol/wire.ts";
import { termsOf } from "./terms.ts";

export interface Enrollment {
  name: string;
  id: Hex;
  holder: Hex;
  key: KeyKind;
  status: "live" | "expired" | "erased";
  expiry: number;
  /** Until the expiry, by the chain's clock. */
  secondsLeft: number;
  guardian: Hex | null;
  /** The verifier that heard the enrollment. Only it can be allowed to search for this voice. */
  witness: Hex | null;
}

export interface Consent {
  service: string;
  verifier: Hex;
  status: "live" | "revoked" | "expired" | "erased";
  /** What a check needs: "key", "voice" and "phrase". */
  factors: string[];
  strictness: number;
  hourlyLimit: number;
  /** Whether the service may also search for this voice, while the consent is live. */
  identify: boolean;
  expiry: number;
}

export async function enrollmentOf(entry: Entry, { ledger }: Client): Promise<Enrollment> {
  const { name, enrollment: id, holder } = entry;
  const [{ erased, expiry }, { guardian }, now] = await Promise.all([
    ledger.enrollment(id),
    ledger.guardianship(id),
    ledger.now(),
  ]);
  return {
    name,
    id,
    holder,
    key: kindOf(entry.key_label),
    status: erased ? "erased" : expiry <= now ? "expired" : "live",
    expiry,
    secondsLeft: Math.max(0, expiry - now),
    guardian: guardian === ZERO_ADDRESS ? null : guardian,
    witness: witnessOf(entry),
  };
}

export async function consentsOf(enrollment: Hex, { ledger, network }: Client): Promise<Consent[]> {
  const [{ erased }, now] = await Promise.all([ledger.enrollment(enrollment), ledger.now()]);
  const found = network.verifiers.map(async ({ name: service, address: verifier }): Promise<Consent[]> => {
    const consent = await ledger.consent(enrollment, verifier);
    const [{ nonce, revoked, expiry }, { waivers, ...terms }] = [consent, termsOf(consent)];
    const status = erased ? "erased" : revoked ? "revoked" : expiry <= now ? "expired" : "live";
    const factors = factorNames(factorsLeftBy(waivers));
    return nonce ? [{ service, verifier, status, factors, ...terms, expiry }] : [];
  });
  return (await Promise.all(found)).flat();
}
