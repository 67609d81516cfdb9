/** A name's voices. The chain is the authority, and the wallet's records only say where to look. */
import type { Account } from "../accounts.ts";
import type { Client } from "../client.ts";
import { NotAuthorisedError, resultOrError, UnavailableError, VoxsealError } from "../errors.ts";
import { unfinished, type Keyring } from "../keyring.ts";
import type { Entry } from "../keystore.ts";
import type { Anchoring } from "../ledger.ts";
import { REFUSALS } from "../protocol/consent.ts";
import { ZERO_ADDRESS, type Hex } from "../protocol/wire.ts";
import { termsOf } from "../terms.ts";
import { converge, takeSteps, type Plan, type Taken } from "./changes.ts";
import * as plans from "./plans.ts";
import type { VoiceIndex } from "./voice-index.ts";
import { readVoices } from "./voice-reader.ts";
import { voicesAmong, type EnrollmentState, type Voice } from "./voice.ts";

const MAY_BE_RENEWED = [REFUSALS.ERASED, REFUSALS.ENROLLMENT_EXPIRED];
const idsOf = (entries: Entry[]) => new Set(entries.map(({ enrollment }) => enrollment));

/** A name has a voice for each time that it was enrolled afresh. */
export class NamedVoices {
  constructor(
    readonly name: string,
    readonly client: Client,
    readonly index: VoiceIndex,
    readonly keys: Keyring,
  ) {}

  async read(askKeepers = true): Promise<Voice[]> {
    const [entries, voices] = [await this.keys.history(this.name), [] as Voice[]];
    for (const [holder, label] of new Map(entries.map((entry) => [entry.holder, entry.key_label]))) {
      const known = idsOf(entries.filter((entry) => entry.holder === holder));
      const split = (found: Anchoring[]) => (label === null ? voicesAmong(found, known) : [found]);
      voices.push(...(await readVoices(this.client, this.index, holder, [...known], split, askKeepers)));
    }
    for (const voice of voices) voice.finished = idsOf(entries.filter(({ complete }) => complete));
    return voices;
  }

  /** `read`, after settling any renewal. If that takes a key or a relayer that is not at hand, it can wait. */
  async look(): Promise<Voice[]> {
    const settled = await resultOrError(this.settle());
    return settled instanceof VoxsealError ? this.read() : settled;
  }

  /** Finish or undo any renewal, and record which enrollment is in use. */
  async settle(onSteps?: (steps: plans.Step[]) => void): Promise<Voice[]> {
    const { state: voices } = await this.change(async (voices) => {
      const steps = await this.settling(voices);
      onSteps?.(steps);
      return steps;
    });
    if (voices.some(({ wasFinished }) => wasFinished)) {
      const { current } = this.inUse(voices);
      if (current.id !== (await this.keys.current(this.name)).enrollment) {
        // If the storage is full, the next look finds it again.
        await this.keys.keystore.save(await this.entryOf(current)).catch(() => {});
      }
    }
    return voices;
  }

  async settling(voices: Voice[]): Promise<plans.Step[]> {
    const abandoned = idsOf((await this.keys.entries(this.name)).filter(({ complete }) => !complete));
    const finished = voices.filter(({ wasFinished }) => wasFinished);
    return (await Promise.all(finished.map((voice) => plans.settle(voice, abandoned, this.client.ledger)))).flat();
  }

  change(plan: Plan<Voice[]>, askKeepers = true) {
    return converge(() => this.read(askKeepers), plan, this.take.bind(this));
  }

  async take(voices: Voice[], steps: plans.Step[], taken: Taken): Promise<void> {
    const states = new Map(voices.flatMap(({ enrollments }) => enrollments.map((state) => [state.id, state])));
    const [relayer] = (await this.entryOf(states.get(steps[0]!.enrollment)!)).services;
    await takeSteps(this.client, (id) => this.account(states.get(id)!), relayer, steps, taken);
  }

  /** The latest that was enrolled to the end. One that is live comes before any that is not. */
  inUse(voices: Voice[]): Voice {
    const finished = voices.filter(({ wasFinished }) => wasFinished);
    const voice =
      finished.findLast(({ current }) => current.isLive) ??
      finished.findLast(({ current }) => !current.isErased) ??
      finished.at(-1);
    if (!voice) throw unfinished(this.name);
    return voice;
  }

  /** For a verification, which reads no events unless a renewal may have overtaken the wallet's record. */
  async withCurrent<Result>(use: (entry: Entry) => Promise<Result>): Promise<Result> {
    const pending = await this.keys.pending(this.name);
    const onChain = await Promise.all(pending.map(({ enrollment }) => this.client.ledger.enrollment(enrollment)));
    if (onChain.some(({ holder, erased }) => holder !== ZERO_ADDRESS && !erased)) await this.look();
    const entry = await this.keys.current(this.name);
    try {
      return await use(entry);
    } catch (error) {
      if (!(error instanceof NotAuthorisedError && MAY_BE_RENEWED.includes(error.message))) throw error;
      const { current } = this.inUse(await this.look());
      if (current.id === entry.enrollment) throw error;
      return use(await this.entryOf(current));
    }
  }

  /** Keepers hear of a renewal's end before the chain does, and their refusal must not pass for an erase. */
  send<Result>(enrollment: Hex, call: () => Promise<Result>): Promise<Result> {
    return this.withCurrent((entry) => {
      if (entry.enrollment !== enrollment) throw new UnavailableError("this voice has just been renewed; speak again");
      return call();
    });
  }

  /** One that was made on another device takes after the latest with its key. */
  async entryOf({ id, onChain, consents }: EnrollmentState): Promise<Entry> {
    const sameKey = (await this.keys.entries(this.name)).filter(({ holder }) => holder === onChain.holder);
    const entry =
      sameKey.find(({ enrollment }) => enrollment === id) ?? sameKey.findLast((e) => e.complete) ?? sameKey.at(-1)!;
    const searched = [...consents.values()].some((consent) => termsOf(consent).identify);
    return { ...entry, enrollment: id, witnessed: entry.witnessed || searched, complete: true };
  }

  async account(state: EnrollmentState): Promise<Account> {
    return this.keys.account(await this.entryOf(state));
  }
}
