/**
 * What is left to do to a voice, as a function of its present state. `converge` carries it out.
 *
 * Each step names the nonce that it was planned on, so the contract refuses one that was overtaken. Any number of
 * devices can therefore follow these plans at once, and one can take over where another died.
 */
import { UnavailableError } from "../errors.ts";
import type { Ledger } from "../ledger.ts";
import type { Hex } from "../protocol/wire.ts";
import { FIRST_GRANT } from "../protocol/withdrawals.ts";
import { DEFAULT_TERMS, termsOf, type Terms } from "../terms.ts";
import type { EnrollmentState, Voice } from "./voice.ts";

export type GrantStep = { kind: "grant"; enrollment: Hex; verifier: Hex; nonce: number; terms: Terms; expiry: number };
export type RevokeStep = { kind: "revoke"; enrollment: Hex; verifier: Hex; nonce: number };
export type Step =
  | GrantStep
  | RevokeStep
  // Revokes a consent before its first grant. Only keepers take that, since the contract has nothing to revoke.
  | { kind: "forestall"; enrollment: Hex; verifier: Hex }
  | { kind: "appoint"; enrollment: Hex; guardian: Hex; nonce: number }
  | { kind: "erase"; enrollment: Hex };

const erasing = (states: EnrollmentState[]) =>
  states.filter(({ onChain }) => !onChain.erased).map(({ id }): Step => ({ kind: "erase", enrollment: id }));

export const revoking = ({ id, consents }: EnrollmentState, verifier: Hex): RevokeStep => ({
  kind: "revoke",
  enrollment: id,
  verifier,
  nonce: consents.get(verifier)?.nonce ?? FIRST_GRANT,
});

/** Newest first: with only the old one erased, a renewal would look finished. */
export const erase = (voice: Voice) => erasing(voice.enrollments).reverse();

export function revoke(voice: Voice, verifiers: Hex[]): RevokeStep[] {
  return unrevoked(voice, verifiers).map(([state, verifier]) => revoking(state, verifier));
}

/** A renewal may have read a consent just before it was revoked, and its copy may still be on the way. */
export function forestall({ successor, everGranted }: Voice, verifiers = [...everGranted]): Step[] {
  if (!successor) return [];
  const open = verifiers.filter((verifier) => everGranted.has(verifier) && !successor.decided.has(verifier));
  return open.map((verifier) => ({ kind: "forestall", enrollment: successor.id, verifier }));
}

/**
 * It takes a grant, which must not revive a consent that has expired or that only keepers know is revoked. Such a
 * consent is revoked instead, since a renewal would otherwise carry the searching over.
 */
export function stopSearching(voice: Voice, verifiers: Hex[]): Step[] {
  const searchable = unrevoked(voice, verifiers).filter(([state, verifier]) => termsAt(state, verifier).identify);
  if (searchable.length) requireKeepers(voice);
  return searchable.map(([state, verifier]) => (state.allows(verifier) ? withoutSearching : revoking)(state, verifier));
}

/** Finish a renewal, or undo one that must not be finished. `abandoned` are this wallet's unfinished ones. */
export async function settle(voice: Voice, abandoned: Set<Hex>, ledger: Ledger): Promise<Step[]> {
  const { current: old, successor } = voice;
  if (!successor) {
    if (outlivedAnErase(voice)) return erasing([old]);
    const strays = voice.enrollments.filter((one) => one !== old && abandoned.has(one.id) && !one.anchoring.tag);
    return erasing([...new Set([...(old.isErased ? [] : voice.before(old)), ...strays])]);
  }

  // The guardian comes first, so that no consent is ever beyond their reach.
  requireKeepers(voice);
  const appointment = nextAppointment(old, successor);
  if (appointment) return [appointment];
  const carrying = [...old.consents.keys()].map((verifier) => carryOver(old, successor, verifier, ledger));
  const steps = (await Promise.all(carrying)).filter((step) => step !== null);
  // Another renewal goes before the old enrollment, or it would become the one that is copied from.
  return [steps, forestall(voice)].find(({ length }) => length) ?? erasing(voice.before(successor)).slice(-1);
}

/** The services whose consent a renewal keeps: it is neither revoked nor past a date of its own. */
export async function carriedConsents(state: EnrollmentState, ledger: Ledger): Promise<Hex[]> {
  const verifiers = [...state.consents.keys()].filter((verifier) => !state.isRevoked(verifier));
  const terms = await Promise.all(verifiers.map((verifier) => lastingTerms(state, verifier, ledger)));
  return verifiers.filter((_, at) => terms[at]);
}

/**
 * Those that a grant starts from. Searching ends with a revoke, and takes a choice of its own to begin again.
 *
 * The contract lets a renewal's first grant have any terms, and a thief may have made one during a hold. So a revoked
 * consent comes back no weaker than it was on any enrollment where a guardian revoked it.
 */
export function keptTerms(voice: Voice, verifier: Hex): Terms {
  const { current } = voice;
  const states = [...voice.before(current), current];
  const last = lastGranted(states, verifier);
  if (!last || (last === current && !current.isRevoked(verifier))) return termsAt(current, verifier);
  const guarded = states.filter(({ atKeepers }) => atKeepers.guardian_actions.some((act) => act.verifier === verifier));
  const terms = [termsAt(last, verifier), ...guarded.flatMap((state) => termsAtHold(voice, state, verifier))];
  return {
    waivers: terms.map(({ waivers }) => waivers).reduce((all, one) => all & one),
    strictness: Math.max(...terms.map(({ strictness }) => strictness)),
    hourlyLimit: Math.min(...terms.map(({ hourlyLimit }) => hourlyLimit)),
    identify: false,
  };
}

export function requireKeepers({ keepersAnswered }: Voice): void {
  if (keepersAnswered) return;
  throw new UnavailableError("too few keepers answered to tell which consents are revoked; try again");
}

const termsAt = (state: EnrollmentState, verifier: Hex) => termsOf(state.consents.get(verifier));

const lastGranted = (states: EnrollmentState[], verifier: Hex) =>
  states.filter(({ consents }) => consents.has(verifier)).at(-1);

/**
 * Each that may have been the holder's when a guardian revoked on this enrollment. No consent means the default.
 *
 * Nothing shows whether a renewal's first grant came before the hold. So what it was due to inherit counts too.
 */
function termsAtHold(voice: Voice, state: EnrollmentState, verifier: Hex): Terms[] {
  const [own, earlier] = [termsAt(state, verifier), lastGranted(voice.before(state), verifier)];
  if (!earlier) return [own];
  return [own, termsAt(earlier, verifier), ...(earlier.isRevoked(verifier) ? [DEFAULT_TERMS] : [])];
}

const unrevoked = (voice: Voice, verifiers: Hex[]) =>
  voice.unerased.flatMap((state) =>
    verifiers.filter((one) => state.isGrantedOnChain(one)).map((one) => [state, one] as const),
  );

/** An outgoing guardian is named and then replaced, or a thief could end their notice by renewing. */
function nextAppointment(old: EnrollmentState, { id, anchoring, guardianship }: EnrollmentState): Step | null {
  const [{ guardian, outgoing, outgoingUntil }, { nonce }] = [old.guardianship, guardianship];
  const wanted = old.now < outgoingUntil && !nonce ? outgoing : guardian;
  const isDue = anchoring.tag && nonce < 2 && wanted !== guardianship.guardian;
  return isDue ? { kind: "appoint", enrollment: id, guardian: wanted, nonce } : null;
}

/** Copy a consent, or withdraw from its copy what has since been withdrawn from it. */
async function carryOver(old: EnrollmentState, next: EnrollmentState, verifier: Hex, ledger: Ledger) {
  const copied = next.consents.get(verifier);
  if (!copied) return old.isRevoked(verifier) ? null : copy(old, next, verifier, ledger);
  if (copied.nonce > FIRST_GRANT) return null;
  if (old.isRevoked(verifier)) return revoking(next, verifier);
  const stopped = termsOf(copied).identify && !termsAt(old, verifier).identify;
  return stopped && next.allows(verifier) ? withoutSearching(next, verifier) : null;
}

async function copy(old: EnrollmentState, next: EnrollmentState, verifier: Hex, ledger: Ledger) {
  const [terms, { expiry: own }] = [await lastingTerms(old, verifier, ledger), old.consents.get(verifier)!];
  const expiry = Math.min(own === old.onChain.expiry ? Infinity : own, next.onChain.expiry);
  return terms && ({ kind: "grant", enrollment: next.id, verifier, nonce: 0, terms, expiry } satisfies GrantStep);
}

/** Less any waiver that the service has stopped allowing. */
async function lastingTerms(state: EnrollmentState, verifier: Hex, ledger: Ledger): Promise<Terms | null> {
  const { expiry, waivers } = state.consents.get(verifier)!;
  if (expiry <= state.now && expiry !== state.onChain.expiry) return null;
  const { active, allows } = await ledger.verifier(verifier, waivers);
  return active ? { ...termsAt(state, verifier), waivers: allows ? waivers : 0 } : null;
}

function withoutSearching(state: EnrollmentState, verifier: Hex): GrantStep {
  const [{ nonce, expiry }, terms] = [state.consents.get(verifier)!, { ...termsAt(state, verifier), identify: false }];
  return { kind: "grant", enrollment: state.id, verifier, nonce, terms, expiry };
}

/**
 * Whether the current enrollment is a renewal whose predecessor was erased by something other than `settle`. That
 * first copies or forestalls each consent, so a renewal with no sign of either was never finished.
 */
function outlivedAnErase(voice: Voice): boolean {
  const [state, earlier] = [voice.current, voice.before(voice.current)];
  if (!state.isLive || !state.anchoring.tag || state.decided.size || voice.finished.has(state.id)) return false;
  // By the chain, which was read before this one's consents were.
  if (!earlier.some(({ consents }) => consents.size) || earlier.some(({ onChain }) => !onChain.erased)) return false;
  requireKeepers(voice);
  return true;
}
