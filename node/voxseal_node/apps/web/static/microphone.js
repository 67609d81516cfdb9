// The microphone. It keeps sound only inside `listen`, and that never overlaps what the page itself says.

import { audioContext } from "./playback.js";
import { Problem } from "./problems.js";

const MAX_SECONDS = 90;
const WORD_SECONDS = 0.12;
const PAUSE_SECONDS = 0.6;
export const QUIET = 0.004;
export const CLIPPED = 0.99;

const DEVICE_ERRORS = {
  NotAllowedError:
    "The microphone is blocked. Allow it for this site, from the icon beside the address, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone would not start. Close other programs that use it, and try again.",
};

export class Microphone {
  #blocks = [];
  #onBlock = null;
  #floor = Infinity;

  /** `onLevel` is told each block's loudness and peak, from 0 to 1. It closes by itself when `signal` aborts. */
  static async open(onLevel, signal) {
    const context = await audioContext();
    await context.audioWorklet.addModule(new URL("capture.js", import.meta.url));
    // These filters are made for calls, and change a voice differently on every device.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
      throw new Problem(DEVICE_ERRORS[error.name] ?? DEVICE_ERRORS.NotReadableError);
    });
    const microphone = new Microphone(context, stream, onLevel);
    signal.addEventListener("abort", microphone.close);
    if (signal.aborted) microphone.close();
    signal.throwIfAborted();
    return microphone;
  }

  constructor(context, stream, onLevel) {
    const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const capture = new AudioWorkletNode(context, "capture", options);
    const source = context.createMediaStreamSource(stream);
    source.connect(capture);
    capture.port.onmessage = ({ data: block }) => {
      const level = loudness(block);
      if (level > 0) this.#floor = Math.min(this.#floor, level);
      if (!this.#onBlock) return;
      this.#blocks.push(block);
      onLevel(level, Math.max(...block.map(Math.abs)));
      this.#onBlock(level, block.length / this.rate);
    };
    this.rate = context.sampleRate;
    this.close = () => {
      source.disconnect();
      capture.port.close();
      stream.getTracks().forEach((track) => track.stop());
    };
  }

  /** Until `signal` stops it or, with `oneWord`, until something has been said and a pause follows. */
  async listen(signal, { oneWord = false } = {}) {
    let [spoken, silent] = [0, 0];
    await new Promise((resolve) => {
      if (signal.aborted) resolve();
      signal.addEventListener("abort", resolve);
      this.#onBlock = (level, seconds) => {
        const speaking = level > Math.max(QUIET, Math.min(4 * this.#floor, 0.03));
        [spoken, silent] = speaking ? [spoken + seconds, 0] : [spoken, silent + seconds];
        const answered = oneWord && spoken >= WORD_SECONDS && silent >= PAUSE_SECONDS;
        if (answered || this.#blocks.length * seconds >= MAX_SECONDS) resolve();
      };
    });
    this.#onBlock = null;
  }

  /** A WAV file, or an error that says how to do better. */
  recording(minSeconds) {
    const samples = new Float32Array(this.#blocks.reduce((sum, block) => sum + block.length, 0));
    this.#blocks.forEach((block, index) => samples.set(block, index * block.length));
    const loudest = Math.max(0, ...this.#blocks.map(loudness));
    if (samples.length < minSeconds * this.rate) {
      throw new Problem("That was too short. Wait for the beep, say it all, and only then press Stop.");
    }
    if (loudest < QUIET / 10)
      throw new Problem("Nothing was heard. Check that the microphone is not muted, and try again.");
    if (loudest < QUIET) throw new Problem("That was too quiet. Move closer to the microphone, and try again.");
    if (samples.filter((sample) => Math.abs(sample) > CLIPPED).length > samples.length / 50) {
      throw new Problem("That was too loud, and came out distorted. Move back from the microphone, and try again.");
    }
    return wav(samples, this.rate);
  }
}

const loudness = (block) => Math.sqrt(block.reduce((sum, sample) => sum + sample * sample, 0) / block.length);

function wav(samples, rate) {
  const pcm = Int16Array.from(samples, (sample) => Math.max(-1, Math.min(1, sample)) * 32767);
  const [words, halves] = [(...values) => Uint32Array.of(...values), (...values) => Uint16Array.of(...values)];
  const format = ["fmt ", words(16), halves(1, 1), words(rate, 2 * rate), halves(2, 16)];
  return new Blob(["RIFF", words(36 + pcm.byteLength), "WAVE", ...format, "data", words(pcm.byteLength), pcm]);
}
