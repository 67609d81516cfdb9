/** Recordings on their way to a verifier. Decoding here means that a file's tags, and the other side of a call, stay. */
import { base64 } from "@scure/base";

import { choose } from "./channels.ts";
import { AudioError, InputError, TooLargeError, VoxsealError } from "./errors.ts";

/** A file's content. */
export type Bytes = Blob | ArrayBuffer | Uint8Array;

/** Turns a file into each channel's samples, as the default export of `@audio/decode` does. */
export type Decode = (file: ArrayBuffer) => Promise<{ channelData: Float32Array[]; sampleRate: number }>;

const MAX_CLIPS = 20;
/** What fits a verifier's 48 MiB request once it is in base64. */
const MAX_BYTES = 35 * 2 ** 20;
/** What a verifier resamples to. */
const RATE = 16_000;
/** The peaks between which a verifier would amplify a recording, and what it would amplify it to. */
const [SILENT, QUIET, RESTORED] = [1e-7, 0.03, 0.3];

export function blobOf(file: Bytes): Blob {
  if (file instanceof Blob) return file;
  if (file instanceof ArrayBuffer || file instanceof Uint8Array) return new Blob([file as BlobPart]);
  throw new InputError("pass a file's content, as a Blob, an ArrayBuffer or a Uint8Array");
}

export const webAudio: Decode = async (file) => {
  if (!globalThis.OfflineAudioContext) {
    throw new InputError("there is no Web Audio here; give the wallet a `decode`, such as that of @audio/decode");
  }
  const sound = await new OfflineAudioContext(1, 1, rateFor(file)).decodeAudioData(file);
  const channelData = Array.from({ length: sound.numberOfChannels }, (_, index) => sound.getChannelData(index));
  return { channelData, sampleRate: sound.sampleRate };
};

/**
 * Web Audio resamples to its context's rate, which changes a voice slightly, and never tells a file's own. So a
 * plain WAV file, such as the microphone gives, keeps the rate in its header.
 */
function rateFor(file: ArrayBuffer): number {
  const isPlain = file.byteLength >= 28 && new TextDecoder().decode(file.slice(8, 16)) === "WAVEfmt ";
  const rate = isPlain ? new DataView(file).getUint32(24, true) : RATE;
  return rate >= 8000 && rate <= 48_000 ? rate : RATE;
}

/** One channel of each recording, as a bare WAV file in base64. */
export async function encode(audio: Bytes | Bytes[], decode: Decode, channel?: number): Promise<string[]> {
  const files = [audio].flat().map(blobOf);
  if (!files.length || files.length > MAX_CLIPS) throw new InputError(`pass from 1 to ${MAX_CLIPS} recordings`);
  if (files.some((file) => !file.size)) throw new AudioError("a recording is empty; record again");
  requireWithinLimit(files, "the recordings may be at most 35 MiB together; shorten or compress them");
  const clips = [];
  for (const file of files) {
    const { channelData, sampleRate } = await decoded(file, decode);
    clips.push(wav(choose(channelData, sampleRate, channel), sampleRate));
    requireWithinLimit(clips, "the recordings are too long together; cut them to the part that matters");
  }
  return Promise.all(clips.map(async (clip) => base64Of(new Uint8Array(await clip.arrayBuffer()))));
}

/** What a wallet would send for one recording, in base64. It throws as the wallet would, so a file can be tried early. */
export async function encodeAudio(file: Bytes, options: { decode?: Decode; channel?: number } = {}): Promise<string> {
  return (await encode(blobOf(file), options.decode ?? webAudio, options.channel))[0]!;
}

function requireWithinLimit(files: Blob[], message: string): void {
  if (files.reduce((total, file) => total + file.size, 0) > MAX_BYTES) throw new TooLargeError(message);
}

async function decoded(file: Blob, decode: Decode) {
  let cause;
  try {
    const sound = await decode(await file.arrayBuffer());
    if (sound.channelData[0]?.length) return sound;
  } catch (error) {
    if (error instanceof VoxsealError) throw error;
    cause = error;
  }
  throw new AudioError("this device finds no sound in a recording; save it as WAV, FLAC or MP3", { cause });
}

function wav(samples: Float32Array, rate: number): Blob {
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  if (!Number.isFinite(peak)) throw new AudioError("the recording holds NaN or infinite samples; record it again");
  // Sixteen bits would blur a very quiet recording, and clip an overscaled one.
  const gain = 32_767 * (peak > SILENT && peak < QUIET ? RESTORED / peak : 1 / Math.max(1, peak));
  const pcm = new Int16Array(samples.length).map((_, index) => Math.round(samples[index]! * gain));
  const format = [Uint32Array.of(16), Uint16Array.of(1, 1), Uint32Array.of(rate, 2 * rate), Uint16Array.of(2, 16)];
  const size = (header: number) => Uint32Array.of(header + pcm.byteLength);
  return new Blob(["RIFF", size(36), "WAVEfmt ", ...format, "data", size(0), pcm]);
}

/** In pieces, because the encoder takes many times its input's size in memory. */
function base64Of(bytes: Uint8Array): string {
  const piece = 3 * 2 ** 14;
  let text = "";
  for (let start = 0; start < bytes.length; start += piece) text += base64.encode(bytes.subarray(start, start + piece));
  return text;
}
