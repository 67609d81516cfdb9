/** Granting and withdrawing a name's consents, and naming its guardian. Each returns only once a fresh read agrees. */
import type { Speech } from "../client.ts";
import { InputError, NotAuthorisedError } from "../errors.ts";
import { witnessOf, type Entry } from "../keystore.ts";
import type { MinedTransaction } from "../peers.ts";
import { deepEqual, type Hex } from "../protocol/wire.ts";
import { HELD } from "../protocol/withdrawals.ts";
import { applyOptions, secondsIn, termsOf, type TermOptions } from "../terms.ts";
import { converge, transactionsOf, type Taken } from "./changes.ts";
import type { NamedVoices } from "./named-voices.ts";
import * as plans from "./plans.ts";
import type { Voice } from "./voice.ts";

/** Terms that `options` leaves out stay as they are, and so does the expiry unless `days` is given. */
export async function grant(
  named: NamedVoices,
  verifier: Hex,
  options: TermOptions & { days?: number },
  voiceCheck?: (entry: Entry) => Promise<Speech>,
): Promise<MinedTransaction> {
  const until = options.days === undefined ? null : secondsIn(options.days) + (await named.client.ledger.now());
  const planned: plans.GrantStep[] = [];

  async function plan(voices: Voice[], taken: Taken) {
    const settling = await named.settling(voices);
    if (settling.length) return settling;
    const [voice, last] = [named.inUse(voices), planned.at(-1)];
    const state = voice.requireCurrent();
    plans.requireKeepers(voice);
    if (last && wasWithdrawnSince(last, voices)) {
      throw new NotAuthorisedError("this consent was withdrawn somewhere else meanwhile, and that stands");
    }
    const [step, present] = [grantStep(voice, await named.entryOf(state)), state.consents.get(verifier)];
    const asAsked = deepEqual([termsOf(present), present?.expiry], [step.terms, step.expiry]) && state.allows(verifier);
    if (asAsked && lastOf(planned, taken)) return options.identify === false ? stopping(voices, [verifier]) : [];
    planned.push(step);
    return [step];
  }

  function grantStep(voice: Voice, entry: Entry): plans.GrantStep {
    const state = voice.current;
    if (state.isHeld(verifier)) throw new NotAuthorisedError(HELD);
    const present = state.consents.get(verifier);
    const terms = applyOptions(plans.keptTerms(voice, verifier), options);
    if (terms.identify && verifier !== witnessOf(entry)) {
      throw new InputError("a service can search only for voices that it enrolled itself; enroll with that service");
    }
    const unchanged = present && present.expiry > state.now ? present.expiry : Infinity;
    const expiry = Math.min(until ?? unchanged, state.onChain.expiry);
    return { kind: "grant", enrollment: state.id, verifier, nonce: present?.nonce ?? 0, terms, expiry };
  }

  async function take(voices: Voice[], steps: plans.Step[], taken: Taken) {
    const [first] = planned;
    // Only the first try: a recording counts once.
    if (!voiceCheck || !first || steps[0] !== first) return named.take(voices, steps, taken);
    const entry = await named.entryOf(named.inUse(voices).current);
    const speech = await voiceCheck(entry);
    taken.set(first, await named.client.grant(await named.keys.account(entry), first, speech));
  }

  return lastOf(planned, (await converge(() => named.read(), plan, take)).taken)!;
}

/** It needs no room in the storage, and keepers only during a renewal. Returns the last transaction. */
export async function revoke(named: NamedVoices, verifiers: Hex[]): Promise<MinedTransaction | null> {
  function plan(voices: Voice[]): plans.Step[] {
    requireGranted(voices, verifiers);
    return voices.flatMap((voice) => plans.revoke(voice, verifiers));
  }

  function planForRenewal(voices: Voice[]): plans.Step[] {
    const steps = plan(voices);
    return steps.length ? steps : voices.flatMap((voice) => plans.forestall(voice, verifiers));
  }

  const changes = [await named.change(plan, false)];
  if (changes[0]!.state.some(({ successor }) => successor)) changes.push(await named.change(planForRenewal));
  return changes.flatMap(({ taken }) => transactionsOf(taken, "revoke")).at(-1) ?? null;
}

/** A renewal is finished here too, which uses up the nonce of any grant of its own that is on the way. */
export async function stopSearching(named: NamedVoices, verifiers: Hex[]): Promise<MinedTransaction | null> {
  const { taken } = await named.change((voices) => {
    requireGranted(voices, verifiers);
    const steps = stopping(voices, verifiers);
    return steps.length ? steps : named.settling(voices);
  });
  return transactionsOf(taken, "grant", "revoke").at(-1) ?? null;
}

export async function appointGuardian(named: NamedVoices, guardian: Hex): Promise<MinedTransaction> {
  const planned: plans.Step[] = [];
  const { taken } = await named.change(async (voices, taken) => {
    const settling = await named.settling(voices);
    if (settling.length) return settling;
    const { id, guardianship } = named.inUse(voices).requireCurrent();
    if (guardianship.guardian === guardian && lastOf(planned, taken)) return [];
    planned.push({ kind: "appoint", enrollment: id, guardian, nonce: guardianship.nonce });
    return planned.slice(-1);
  });
  return lastOf(planned, taken)!;
}

const lastOf = (planned: plans.Step[], taken: Taken) => planned.map((step) => taken.get(step)).findLast(Boolean);
const stopping = (voices: Voice[], verifiers: Hex[]) => voices.flatMap((one) => plans.stopSearching(one, verifiers));

function wasWithdrawnSince({ enrollment, verifier, nonce, terms }: plans.GrantStep, voices: Voice[]): boolean {
  const state = voices.flatMap(({ enrollments }) => enrollments).find(({ id }) => id === enrollment);
  const consent = state?.consents.get(verifier);
  if (!consent || consent.nonce <= nonce) return false;
  return consent.revoked || (terms.identify && !termsOf(consent).identify);
}

function requireGranted(voices: Voice[], verifiers: Hex[]): void {
  if (voices.some((voice) => verifiers.some((verifier) => voice.everGranted.has(verifier)))) return;
  throw new NotAuthorisedError("this service was never granted a consent");
}
