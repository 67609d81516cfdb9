// The microphone. It gives sound only inside `blocks`, and that never overlaps what the page itself says.

import { audioContext } from "./playback.js";
import { loaded, Problem } from "./problems.js";
import { loudness, QUIET } from "./sound.js";

/** The noise is judged from the quietest fifth of about the last three seconds. */
const [NOISE_BLOCKS, NOISE_SHARE, OVER_NOISE] = [70, 0.2, 2];

const DEVICE_ERRORS = {
  NotAllowedError:
    "The microphone is blocked. Allow it for this site, from the icon beside the address, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone would not start. Close other programs that use it, and try again.",
};

let [hasCapture, loads] = [false, 0];

export class Microphone {
  #onBlock = null;
  #recent = [];

  /** `onLevel` is told each block's loudness and peak, from 0 to 1. It closes by itself when `signal` aborts. */
  static async open(onLevel, signal) {
    const context = await audioContext();
    // A browser remembers that a module failed to load, so each try needs an address of its own.
    if (!hasCapture) await loaded(context.audioWorklet.addModule(new URL(`capture.js?${loads++}`, import.meta.url)));
    hasCapture = true;
    signal.throwIfAborted();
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
    capture.port.onmessage = ({ data: samples }) => {
      const level = loudness(samples);
      this.#recent = [level, ...this.#recent].slice(0, NOISE_BLOCKS);
      if (!this.#onBlock) return;
      const noise = Float32Array.from(this.#recent).sort()[Math.floor(NOISE_SHARE * this.#recent.length)];
      const standsOut = level > Math.max(QUIET, OVER_NOISE * noise);
      onLevel(level, Math.max(...samples.map(Math.abs)));
      this.#onBlock({ samples, level, standsOut, seconds: samples.length / this.rate });
    };
    this.rate = context.sampleRate;
    this.close = () => {
      source.disconnect();
      capture.port.postMessage("close");
      capture.port.onmessage = null;
      stream.getTracks().forEach((track) => track.stop());
    };
  }

  /** Every block from now until `signal` aborts. None is lost while the caller is busy. */
  async *blocks(signal) {
    const waiting = [];
    let wake;
    this.#onBlock = (block) => {
      waiting.push(block);
      wake?.();
    };
    signal.addEventListener("abort", () => wake?.());
    try {
      while (!signal.aborted) {
        if (waiting.length) yield waiting.shift();
        else await new Promise((resolve) => (wake = resolve));
      }
    } finally {
      this.#onBlock = null;
    }
  }
}
