/** The terms of a consent, as a holder chooses them. */
import * as v from "valibot";

import { InputError } from "./errors.ts";
import { KEY, PHRASE, SCOPE_IDENTIFY, SCOPE_VERIFY } from "./protocol/consent.ts";
import { between, parse } from "./protocol/wire.ts";

/** What is left out stays as it was. A first consent needs key, voice and phrase. */
export interface TermOptions {
  /** Waive the phrase. */
  freeSpeech?: boolean;
  /** Waive the key. */
  voiceOnly?: boolean;
  /** From 0, the model's default threshold, to 3. */
  strictness?: number;
  /** Attempts an hour, from 1 to 300. At first, 20. */
  hourlyLimit?: number;
  /** Let the service search for this voice among its other members. At first, false. */
  identify?: boolean;
}

export interface Terms {
  waivers: number;
  strictness: number;
  hourlyLimit: number;
  identify: boolean;
}

export const DEFAULT_TERMS: Terms = { waivers: 0, strictness: 0, hourlyLimit: 20, identify: false };
const DAY = 86_400;
const flag = v.boolean("expected true or false");
const Options = v.partial(
  v.object({
    freeSpeech: flag,
    voiceOnly: flag,
    strictness: between(0, 3),
    hourlyLimit: between(1, 300),
    identify: flag,
  }),
);

/** Of a consent as the chain has it. Without one, those of a first consent. */
export function termsOf(consent?: Omit<Terms, "identify"> & { scope: number }): Terms {
  if (!consent) return DEFAULT_TERMS;
  const { waivers, strictness, hourlyLimit, scope } = consent;
  return { waivers, strictness, hourlyLimit, identify: Boolean(scope & SCOPE_IDENTIFY) };
}

export const scopeOf = ({ identify }: Terms) => SCOPE_VERIFY | (identify ? SCOPE_IDENTIFY : 0);

export function applyOptions(terms: Terms, options: TermOptions): Terms {
  const chosen = parse(Options, options, "the consent");
  const waiver = (factor: number, waived?: boolean) => ((waived ?? terms.waivers & factor) ? factor : 0);
  return {
    waivers: waiver(PHRASE, chosen.freeSpeech) | waiver(KEY, chosen.voiceOnly),
    strictness: chosen.strictness ?? terms.strictness,
    hourlyLimit: chosen.hourlyLimit ?? terms.hourlyLimit,
    identify: chosen.identify ?? terms.identify,
  };
}

export function secondsIn(days: number): number {
  if (days > 0 && days <= 5 * 365) return Math.round(days * DAY);
  throw new InputError("the number of days must be above 0, and at most five years' worth");
}
