// Saying digits aloud, from recordings that ship with the page. A browser's own voices may use a network service.

import { loaded } from "./problems.js";
import { whileHere } from "./visit.js";

const SILENCE = 0.01;
const ECHO_SECONDS = 0.25;

const recordings = new Map();
let context;

export async function audioContext() {
  context ??= new AudioContext();
  await context.resume();
  return context;
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** Each language's file has digit n in its nth second. */
export async function sayDigit(digit, language) {
  const context = await audioContext();
  if (!recordings.has(language)) {
    const file = fetch(new URL(`digits/${language}.mp3`, import.meta.url)).then((response) => response.arrayBuffer());
    recordings.set(language, await whileHere(loaded(file.then((bytes) => context.decodeAudioData(bytes)))));
  }
  const buffer = recordings.get(language);
  const second = buffer.getChannelData(0).subarray(digit * buffer.sampleRate, (digit + 1) * buffer.sampleRate);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.start(0, digit, second.findLastIndex((sample) => Math.abs(sample) > SILENCE) / buffer.sampleRate);
  await play(source, context.destination);
}

export async function beep() {
  const context = await audioContext();
  const [tone, volume] = [new OscillatorNode(context, { frequency: 880 }), new GainNode(context, { gain: 0.1 })];
  volume.connect(context.destination);
  tone.start();
  tone.stop(context.currentTime + 0.1);
  await play(tone, volume);
}

/** Resolves only when the sound has left the loudspeaker and died away, so that the microphone may listen. */
async function play(source, output) {
  source.connect(output);
  await new Promise((resolve) => (source.onended = resolve));
  await whileHere(pause(ECHO_SECONDS + (context.outputLatency ?? 0)));
}
