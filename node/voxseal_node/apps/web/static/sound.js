// Recorded sound: joining it, judging its level, and making a file of it.

import { Problem } from "./problems.js";

export const QUIET = 0.004;
export const MUTED = QUIET / 10;
export const CLIPPED = 0.99;
const VERIFIERS_RATE = 16_000;

export const loudness = (samples) =>
  Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length);

export function joined(parts) {
  const samples = new Float32Array(parts.reduce((sum, part) => sum + part.length, 0));
  let filled = 0;
  for (const part of parts) {
    samples.set(part, filled);
    filled += part.length;
  }
  return samples;
}

export const samplesOf = (blocks) => joined(blocks.map(({ samples }) => samples));
export const loudest = (blocks) => Math.max(0, ...blocks.map(({ level }) => level));

/** Throws advice on how to do better. */
export function requireGoodLevel(blocks) {
  if (loudest(blocks) < MUTED) throw new Problem("Nothing was heard. Check that the microphone is not muted.");
  if (loudest(blocks) < QUIET) throw new Problem("That was too quiet. Move closer to the microphone.");
  const samples = samplesOf(blocks);
  if (samples.filter((sample) => Math.abs(sample) > CLIPPED).length > samples.length / 50) {
    throw new Problem("That was too loud, and came out distorted. Move back from the microphone.");
  }
}

export function wav(samples, rate) {
  const pcm = Int16Array.from(samples, (sample) => Math.max(-1, Math.min(1, sample)) * 32767);
  const [words, halves] = [(...values) => Uint32Array.of(...values), (...values) => Uint16Array.of(...values)];
  const format = ["fmt ", words(16), halves(1, 1), words(rate, 2 * rate), halves(2, 16)];
  return new Blob(["RIFF", words(36 + pcm.byteLength), "WAVE", ...format, "data", words(pcm.byteLength), pcm]);
}

/** A third of the usual size, for a slow line. Resampling changes a voice slightly, so it is only for the words. */
export async function smallWav(samples, rate) {
  const file = await wav(samples, rate).arrayBuffer();
  const sound = await new OfflineAudioContext(1, 1, VERIFIERS_RATE).decodeAudioData(file);
  return wav(sound.getChannelData(0), VERIFIERS_RATE);
}
