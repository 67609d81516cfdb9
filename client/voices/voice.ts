/**
 * A voice: the enrollments that one person has had under one key, as the chain and the keepers have them now.
 *
 * At rest, a voice has at most one enrollment that is not erased. A renewal anchors a second, gives it the first's
 * guardian and consents, and erases the first. Nothing here does any I/O.
 */
import { NotAuthorisedError } from "../errors.ts";
import type { Anchoring, Ledger } from "../ledger.ts";
import { REFUSALS } from "../protocol/consent.ts";
import { tagAfter, WHOLE_KEY } from "../protocol/voices.ts";
import type { Hex } from "../protocol/wire.ts";
import { holdsOn, NO_WITHDRAWALS } from "../protocol/withdrawals.ts";

type Read<Name extends "enrollment" | "guardianship" | "consent"> = Awaited<ReturnType<Ledger[Name]>>;

export class EnrollmentState {
  atKeepers = NO_WITHDRAWALS;

  constructor(
    readonly anchoring: Anchoring,
    readonly onChain: Read<"enrollment">,
    readonly guardianship: Read<"guardianship">,
    /** Those that were ever granted. */
    readonly consents: Map<Hex, Read<"consent">>,
    readonly now: number,
  ) {}

  get id(): Hex {
    return this.anchoring.enrollment;
  }

  get isExpired(): boolean {
    return this.onChain.expiry <= this.now;
  }

  /** Also if only the keepers were told. They end an expired enrollment too, but that can be renewed. */
  get isErased(): boolean {
    return this.onChain.erased || (this.atKeepers.ended && !this.isExpired);
  }

  get isLive(): boolean {
    return !this.isErased && !this.isExpired;
  }

  /** The verifiers whose consent has been granted, or was revoked at the keepers before it could be. */
  get decided(): Set<string> {
    return new Set([...this.consents.keys(), ...Object.keys(this.atKeepers.revoked)]);
  }

  isGrantedOnChain(verifier: Hex): boolean {
    return this.consents.get(verifier)?.revoked === false;
  }

  isHeld(verifier: Hex): boolean {
    return holdsOn(this.atKeepers, verifier).length > 0;
  }

  /** On chain, or only at the keepers, or by a guardian whose hold outranks any later grant. */
  isRevoked(verifier: Hex): boolean {
    const { revoked, nonce } = this.consents.get(verifier)!;
    return revoked || (this.atKeepers.revoked[verifier] ?? 0) >= nonce || this.isHeld(verifier);
  }

  allows(verifier: Hex): boolean {
    return this.isLive && (this.consents.get(verifier)?.expiry ?? 0) > this.now && !this.isRevoked(verifier);
  }

  namesGuardian(address: Hex): boolean {
    const { guardian, outgoing, outgoingUntil } = this.guardianship;
    return address === guardian || (address === outgoing && this.now < outgoingUntil);
  }
}

export class Voice {
  /** The enrollments that this wallet has seen in use. */
  finished = new Set<Hex>();

  constructor(
    /** Oldest first, and never empty. */
    readonly enrollments: EnrollmentState[],
    /** Otherwise only the chain is known, which is enough to withdraw but not to grant. */
    readonly keepersAnswered: boolean,
  ) {}

  /** Otherwise its first enrollment was interrupted, or is still being made. */
  get wasFinished(): boolean {
    return this.enrollments.some(({ id }) => this.finished.has(id));
  }

  /** The one in use, which during a renewal is still the old one. If all are erased, the last. */
  get current(): EnrollmentState {
    return this.enrollments.find((state) => !state.isErased) ?? this.enrollments.at(-1)!;
  }

  /**
   * The renewal that is to replace the current enrollment. Only a tagged nonce shows that the holder confirmed it.
   * An enrollment without one may be a renewal that they abandoned, so it replaces nothing, unless this wallet
   * finished it.
   */
  get successor(): EnrollmentState | undefined {
    const later = this.enrollments.filter((state) => !state.isErased).slice(1);
    return later.findLast((state) => state.isLive && (state.anchoring.tag || this.finished.has(state.id)));
  }

  /** By the chain, and so whatever the keepers say. */
  get unerased(): EnrollmentState[] {
    return this.enrollments.filter((state) => !state.onChain.erased);
  }

  get everGranted(): Set<Hex> {
    return new Set(this.enrollments.flatMap(({ consents }) => [...consents.keys()]));
  }

  requireCurrent(): EnrollmentState {
    if (this.current.isErased) throw new NotAuthorisedError(REFUSALS.ERASED);
    return this.current;
  }

  before(state: EnrollmentState): EnrollmentState[] {
    return this.enrollments.slice(0, this.enrollments.indexOf(state));
  }
}

/**
 * Of an Ethereum account's enrollments, the voices that the `known` ones belong to. An enrollment without a tag
 * could be any name's, so it counts only if it is known.
 */
export function voicesAmong(anchorings: Anchoring[], known: Set<Hex>): Anchoring[][] {
  const ours = anchorings.filter(({ tag, enrollment }) => tag || known.has(enrollment));
  const voiceTag = voiceTagAmong(ours);
  const tags = new Set(ours.filter(({ enrollment }) => known.has(enrollment)).map(voiceTag));
  return [...tags].map((tag) => ours.filter((one) => voiceTag(one) === tag));
}

/**
 * Of one key's enrollments, those that a guardian takes for the same voice as the one they were given. Only a tag
 * can show that a key has several voices, so all that have none are taken for one.
 */
export function voiceAround(anchorings: Anchoring[], given: Hex): Anchoring[] {
  const [start, voiceTag] = [anchorings.find(({ enrollment }) => enrollment === given), voiceTagAmong(anchorings)];
  return anchorings.filter((one) => start && (start.tag === WHOLE_KEY || voiceTag(one) === voiceTag(start)));
}

/** Gives an enrollment's tag, or null if it has none or continues an enrollment that has none. */
function voiceTagAmong(anchorings: Anchoring[]): (one: Anchoring) => Hex | null {
  const untagged = new Set([WHOLE_KEY, ...anchorings.filter(({ tag }) => !tag).map((one) => tagAfter(one.enrollment))]);
  return ({ tag }) => (tag && !untagged.has(tag) ? tag : null);
}
