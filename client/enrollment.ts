/** Enrolling and renewing, in an order that leaves nothing behind if it is interrupted at any step. */
import type { Account } from "./accounts.ts";
import type { Client } from "./client.ts";
import { NotAuthorisedError, resultOrError } from "./errors.ts";
import type { Keyring } from "./keyring.ts";
import type { Entry } from "./keystore.ts";
import type { MinedTransaction } from "./peers.ts";
import { REFUSALS } from "./protocol/consent.ts";
import { enrollmentId } from "./protocol/manifest.ts";
import { ZERO_ADDRESS, type Hex } from "./protocol/wire.ts";
import { secondsIn, termsOf, type Terms } from "./terms.ts";

export interface EnrollmentOptions {
  /** How long the enrollment lasts. By default, two years. */
  days?: number;
  /** Which channel of the recordings to hear, counting from 1. */
  channel?: number;
  /** Told as each step begins. */
  onStep?(step: "dealing" | "anchoring" | "consenting" | "erasing"): void;
  /**
   * Awaited once the new enrollment is live, and while an earlier one is still the name's. If it throws, the
   * earlier one stays, and the new one is erased.
   */
  confirm?(enrollment: Hex): unknown;
}

export interface Plan {
  name: string;
  key(): Promise<{ label: string | null; account: Account }>;
  /** The first deals and relays. */
  services: Entry["services"];
  /** Without an expiry, a consent lasts as long as the enrollment. */
  consents: { verifier: Hex; terms: Terms; expiry: number | null }[];
  guardian: Hex;
  /** As `confirm`, and before it. */
  approve?(enrollment: Hex): Promise<void>;
}

/** Carries over each consent that is neither revoked nor ended by a date of its own. */
export async function planRenewal(old: Entry, { ledger }: Client, keys: Keyring): Promise<Plan> {
  const [before, now] = await Promise.all([ledger.enrollment(old.enrollment), ledger.now()]);
  if (before.erased) throw new NotAuthorisedError(REFUSALS.ERASED);
  const consents = [];
  for (const verifier of old.services) {
    const consent = await ledger.consent(old.enrollment, verifier);
    const { active, allows } = await ledger.verifier(verifier, consent.waivers);
    const lastsWithEnrollment = consent.expiry === before.expiry;
    if (
      active &&
      !consent.revoked &&
      !old.revoked.includes(verifier) &&
      (lastsWithEnrollment || consent.expiry > now)
    ) {
      const terms = { ...termsOf(consent), waivers: allows ? consent.waivers : 0 };
      consents.push({ verifier, terms, expiry: lastsWithEnrollment ? null : consent.expiry });
    }
  }
  const { guardian } = await ledger.guardianship(old.enrollment);
  const key = async () => ({ label: old.key_label, account: await keys.account(old) });
  return { name: old.name, key, services: old.services, consents, guardian };
}

export async function runEnrollment(
  plan: Plan,
  clips: string[],
  options: EnrollmentOptions,
  client: Client,
  keys: Keyring,
) {
  const { days = 730, onStep, confirm } = options;
  const [seconds, [dealer]] = [secondsIn(days), plan.services];
  for (const { verifier, terms } of plan.consents) await client.requireGrantable(verifier, terms);
  const { label, account } = await plan.key();

  onStep?.("dealing");
  const dealt = await client.deal(account, dealer, clips);
  const enrollment = enrollmentId(account.address, dealt.manifest.deal.nonce);

  // Saved before anything is on chain, so that whatever gets there can always be erased.
  const earlier = await keys.entries(plan.name);
  const entry = {
    name: plan.name,
    chain_id: client.domain.chainId,
    contract: client.domain.contract,
    enrollment,
    holder: account.address,
    key_label: label,
    services: plan.services,
    revoked: [],
    witnessed: true,
    complete: false,
  };
  if (label) await keys.keystore.relyOnSeed();
  await keys.keystore.save(entry);

  onStep?.("anchoring");
  const expiry = (await client.ledger.now()) + seconds;
  await client.anchor(account, dealt, expiry);
  onStep?.("consenting");
  for (const consent of plan.consents) {
    await client.grant(
      account,
      enrollment,
      consent.verifier,
      consent.terms,
      Math.min(consent.expiry ?? expiry, expiry),
    );
  }
  if (plan.guardian !== ZERO_ADDRESS) await client.appoint(account, enrollment, plan.guardian, dealer);
  try {
    await plan.approve?.(enrollment);
    await confirm?.(enrollment);
  } catch (refusal) {
    await resultOrError(client.erase(account, enrollment, dealer));
    throw refusal;
  }
  await keys.keystore.save({ ...entry, complete: true });

  if (earlier.length) onStep?.("erasing");
  await eraseAll(earlier, client, keys);
}

export async function eraseAll(entries: Entry[], client: Client, keys: Keyring): Promise<MinedTransaction[]> {
  const erased = [];
  for (const entry of entries) {
    const onChain = await client.ledger.enrollment(entry.enrollment);
    if (onChain.holder !== ZERO_ADDRESS && !onChain.erased) {
      erased.push(await client.erase(await keys.account(entry), entry.enrollment, entry.services[0]));
    }
  }
  return erased.filter((mined) => mined !== null);
}

/**
 * Add enrollments that this key made elsewhere, as when a backup from before a renewal was restored. A renewal
 * erases what it replaces, so the chain is searched only if the latest known here is erased.
 */
export async function discoverRenewals(history: Entry[], { ledger, network }: Client, keys: Keyring): Promise<Entry[]> {
  const last = history.filter((entry) => entry.complete).at(-1);
  if (!last?.key_label || !(await ledger.enrollment(last.enrollment)).erased) return history;
  const later = (await ledger.enrollmentsOf(last.holder, network.first_block))
    .filter((enrollment) => !history.some((entry) => entry.enrollment === enrollment))
    .map((enrollment) => ({ ...last, enrollment }));
  for (const entry of later) await keys.keystore.save(entry);
  return [...history, ...later];
}
