/**
 * Which channel of a recording holds the voice, by the rule of voxseal_biometrics/channels.py. Channels are never added
 * together: a sum cancels speech in opposite phase, and turns a call into a mixture of two people.
 */
import { AudioError } from "./errors.ts";

const FRAMES_A_SECOND = 20;
/** Steady hiss and hum never rise 6 dB above their own floor; speech does. */
const ABOVE_FLOOR = 4;
const FAINT = 10 ** (-25 / 10);
const LOUD = 10 ** (-6 / 10);
const APART = 10 ** (-10 / 10);
const MIN_FRAMES_APART = 3;
const MIN_CORRELATION = 0.4;

interface Loudness {
  power: Float64Array;
  /** The power above the channel's own floor. */
  activity: Float64Array;
  /** The activity that is typical while it is active. NaN if it never is. */
  level: number;
}

/** The channel numbered `wanted`, counting from 1, or else the one that carries the sound best. */
export function choose(channels: Float32Array[], rate: number, wanted?: number): Float32Array {
  if (wanted != null) {
    const found = channels[wanted - 1];
    if (found) return found;
    const choices = channels.length === 1 ? "1" : `a number from 1 to ${channels.length}`;
    throw new AudioError(`the recording has no channel ${wanted}; use ${choices}`);
  }
  if (channels.length === 1) return channels[0]!;

  const all = channels.map((samples) => loudnessOf(samples, Math.ceil(rate / FRAMES_A_SECOND)));
  const active = all.some(({ level }) => level > 0);
  const energies = all.map(({ power, activity }) => sum(active ? activity : power));
  const best = energies.indexOf(Math.max(...energies));
  const other = all.findIndex((one, index) => index !== best && differ(all[best]!, one));
  if (other < 0) return channels[best]!;
  throw new AudioError(
    `channels ${Math.min(best, other) + 1} and ${Math.max(best, other) + 1} hold different voices or sounds, as in a` +
      " two-party call; use only the speaker's channel",
  );
}

function loudnessOf(samples: Float32Array, frame: number): Loudness {
  const power = Float64Array.from({ length: Math.floor(samples.length / frame) }, (_, number) => {
    const part = Float64Array.from(samples.subarray(number * frame, (number + 1) * frame));
    return covariance(part, part);
  });
  const floor = power.toSorted()[Math.floor(power.length / 10)]!;
  const activity = power.map((value) => Math.max(value - ABOVE_FLOOR * floor, 0));
  return { power, activity, level: sum(activity.map((value) => value ** 2)) / sum(activity) };
}

/** Two microphones on one voice rise and fall together, whatever their gain, phase and distance. */
function differ(best: Loudness, other: Loudness): boolean {
  if (!(other.level >= FAINT * best.level)) return false;
  const [x, y] = [best.power.map(Math.sqrt), other.power.map(Math.sqrt)];
  if (covariance(x, y) < MIN_CORRELATION * Math.sqrt(covariance(x, x) * covariance(y, y))) return true;
  return framesAlone(best, other) + framesAlone(other, best) >= MIN_FRAMES_APART;
}

/** Distance and echo shift a sound in time, so the other channel also counts as heard in the frames around it. */
function framesAlone({ activity, level }: Loudness, other: Loudness): number {
  const heard = (frame: number) => Math.max(...other.power.subarray(Math.max(0, frame - 2), frame + 2)) / other.level;
  return activity.filter((value, frame) => value / level > LOUD && heard(frame) < (APART * value) / level).length;
}

const sum = (values: Float64Array) => values.reduce((total, value) => total + value, 0);

function covariance(x: Float64Array, y: Float64Array): number {
  const [meanX, meanY] = [sum(x) / x.length, sum(y) / y.length];
  return x.reduce((total, value, index) => total + (value - meanX) * (y[index]! - meanY), 0) / x.length;
}
