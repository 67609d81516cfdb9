/** Changing a voice: read it, take the steps that are left, and read it again, until none is. */
import type { Account } from "../accounts.ts";
import type { Client } from "../client.ts";
import { resultOrError, UnavailableError, VoxsealError } from "../errors.ts";
import type { MinedTransaction } from "../peers.ts";
import { deepEqual, type Hex } from "../protocol/wire.ts";
import { FIRST_GRANT } from "../protocol/withdrawals.ts";
import type { Step } from "./plans.ts";

export type Taken = Map<Step, MinedTransaction>;
export type Plan<State> = (state: State, taken: Taken) => Step[] | Promise<Step[]>;
/** Sends a step to the chain, if it goes there. */
type Relay = (() => Promise<MinedTransaction>) | null;
const MAX_ROUNDS = 12;

export const transactionsOf = (taken: Taken, ...kinds: Step["kind"][]) =>
  [...taken].filter(([{ kind }]) => kinds.includes(kind)).map(([, mined]) => mined);

/**
 * Returns the fresh read on which nothing was left to do. A step fails if another device got there first, so a
 * failure counts only if the plan is still the same.
 */
export async function converge<State>(
  read: () => Promise<State>,
  plan: Plan<State>,
  take: (state: State, steps: Step[], taken: Taken) => Promise<void>,
): Promise<{ state: State; taken: Taken }> {
  const taken: Taken = new Map();
  let failed: { steps: Step[]; error: VoxsealError } | null = null;
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const planned = await resultOrError(read().then(async (state) => ({ state, steps: await plan(state, taken) })));
    if (planned instanceof VoxsealError) throw failed?.error ?? planned;
    const { state, steps } = planned;
    if (!steps.length) return { state, taken };
    if (failed && deepEqual(failed.steps, steps)) throw failed.error;
    const error = await resultOrError(take(state, steps, taken));
    failed = error ? { steps: steps.filter((step) => !taken.has(step)), error } : null;
  }
  throw new UnavailableError("something else keeps changing this voice, so this change may not hold; try again");
}

/** Keepers hear of every withdrawal before any is relayed, and one step that fails holds up no other. */
export async function takeSteps(
  client: Client,
  accountFor: (enrollment: Hex) => Account | Promise<Account>,
  relayer: Hex,
  steps: Step[],
  taken: Taken,
): Promise<void> {
  async function begin(step: Step): Promise<Relay> {
    const [account, id] = [await accountFor(step.enrollment), step.enrollment];
    switch (step.kind) {
      case "forestall":
        if ((await client.beginRevoke(account, id, step.verifier, FIRST_GRANT)).heard) return null;
        throw new UnavailableError("too few keepers heard that a renewal must leave out a consent; try again");
      case "revoke":
        return (await client.beginRevoke(account, id, step.verifier, step.nonce)).relay;
      case "erase":
        return (await client.beginErase(account, id, relayer)).relay;
      case "grant":
        return () => client.grant(account, step);
      case "appoint":
        return () => client.appoint(account, id, step.guardian, step.nonce, relayer);
    }
  }

  const [relays, errors] = [[] as (VoxsealError | Relay)[], [] as VoxsealError[]];
  for (const step of steps) relays.push(await resultOrError(begin(step)));
  for (const [at, relay] of relays.entries()) {
    if (!relay) continue;
    const result = relay instanceof VoxsealError ? relay : await resultOrError(relay());
    if (result instanceof VoxsealError) errors.push(result);
    else taken.set(steps[at]!, result);
  }
  if (errors.length) throw errors[0];
}
