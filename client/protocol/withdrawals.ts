/**
 * What keepers know of withdrawals and the chain does not: those that nobody relayed, and what guardians did. A
 * guardian's revocation is a *hold*, which lasts until the same guardian or the verifier releases it. A release
 * revokes whatever was granted meanwhile.
 */
import * as v from "valibot";

import { address, hash, uint, ZERO_ADDRESS, type Hex } from "./wire.ts";

/** A consent's nonce once it has been granted. Keepers take a revocation of it even before then. */
export const FIRST_GRANT = 1;
export const MAX_QUERIED = 256;
/** Signatures that one keeper's word alone can ask for at a time. */
const MAX_DOUBTFUL = 4;
export const HELD = "a guardian revoked this service's consent; the guardian or the service must approve a new one";
export const NOT_YOUR_HOLD = "only the guardian who revoked this consent, or the service itself, can approve a new one";

const Action = v.object({
  digest: hash,
  action: v.picklist(["revoked", "erased"]),
  guardian: address,
  verifier: v.nullable(address),
  time: uint(40),
  holds: v.boolean(),
});
const Withdrawals = v.object({
  /** The keeper will never serve it again: it was erased, or has expired. */
  ended: v.boolean(),
  /** For each verifier, the nonce up to which consents are revoked. */
  revoked: v.record(address, uint(32)),
  guardian_actions: v.array(Action),
});
export type Withdrawals = v.InferOutput<typeof Withdrawals>;
export const WithdrawalReport = v.object({ enrollments: v.record(hash, Withdrawals) });
export const NO_WITHDRAWALS: Withdrawals = { ended: false, revoked: {}, guardian_actions: [] };

export const holdsOn = ({ guardian_actions }: Withdrawals, verifier: Hex) =>
  guardian_actions.filter((action) => action.holds && action.verifier === verifier);

/** What more than `degree` keepers say. One of them is honest, and the rest are too few to make a check. */
export function agreed(answers: Withdrawals[], degree: number): Withdrawals {
  const copies = new Map<string, Withdrawals["guardian_actions"]>();
  for (const answer of answers) {
    const once = new Map(answer.guardian_actions.map((a) => [[a.digest, a.action, a.guardian, a.verifier].join(), a]));
    for (const [key, action] of once) copies.set(key, [...(copies.get(key) ?? []), action]);
  }
  const actions = [...copies.values()]
    .filter((same) => same.length > degree)
    .map((same) => ({
      ...same.sort(byTime)[same.length >> 1]!,
      holds: same.filter(({ holds }) => holds).length > degree,
    }));
  const verifiers = new Set(answers.flatMap(({ revoked }) => Object.keys(revoked) as Hex[]));
  const nonceOf = (verifier: Hex) => answers.map(({ revoked }) => revoked[verifier] ?? 0).sort(descending)[degree] ?? 0;
  return {
    ended: answers.filter(({ ended }) => ended).length > degree,
    revoked: Object.fromEntries([...verifiers].filter(nonceOf).map((verifier) => [verifier, nonceOf(verifier)])),
    guardian_actions: actions.sort(byTime),
  };
}

/**
 * What to sign, to end the holds that each keeper reports. A lying keeper could name somebody else's hold, or one
 * that is yet to be placed. So unless more than `degree` name a hold, its release counts only at the keeper that did.
 */
export function releasesFor(holds: [keeper: Hex, holds: Set<Hex>][], degree: number): { hold: Hex; keeper: Hex }[] {
  const isSure = (hold: Hex) => holds.filter(([, reported]) => reported.has(hold)).length > degree;
  const sure = new Set(holds.flatMap(([, reported]) => [...reported].filter(isSure)));
  return [
    ...[...sure].map((hold) => ({ hold, keeper: ZERO_ADDRESS })),
    ...holds.flatMap(([keeper, reported]) =>
      [...reported]
        .filter((hold) => !sure.has(hold))
        .sort()
        .slice(0, MAX_DOUBTFUL)
        .map((hold) => ({ hold, keeper })),
    ),
  ];
}

export const byTime = (one: { time: number }, other: { time: number }) => one.time - other.time;
export const descending = (one: number, other: number) => other - one;
