// The record button and its level meter. Nothing is announced while it listens: a screen reader would be recorded.

import { Microphone } from "./microphone.js";
import { beep, pause } from "./playback.js";
import { Problem } from "./problems.js";
import { CLIPPED, QUIET, requireGoodLevel, samplesOf, wav } from "./sound.js";
import { announce, render, run } from "./view.js";
import { visitSignal, whileHere } from "./visit.js";

export const MAX_SECONDS = 90;
/** Time for a screen reader to finish saying the button's new name. */
const LEAD_SECONDS = 0.7;
const DISCARDED = Symbol();
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export class Recorder {
  #stopping = null;
  #peak = 0;
  #level = 0;
  #shown = 0;

  /** Fills the screen's `.recorder`. `onRecording(file, { cutOff })` gets a WAV file of at least `minSeconds`. */
  constructor(screen, minSeconds, onRecording) {
    const container = screen.querySelector(".recorder");
    container.append(render("recorder", {}));
    const parts = [".primary", ".discard", ".meter", ".hint"].map((part) => container.querySelector(part));
    [this.button, this.discard, this.meter, this.hint] = parts;
    this.button.addEventListener("click", () => {
      if (this.#stopping) this.stop();
      else run(() => this.#recordWhole(minSeconds, onRecording), this.button);
    });
    this.discard.addEventListener("click", () => this.#stopping?.abort(DISCARDED));
    container.addEventListener("keydown", ({ key }) => key === "Escape" && this.#stopping?.abort(DISCARDED));
  }

  stop() {
    this.#stopping?.abort();
  }

  /**
   * Keeps the microphone open for `session(microphone, signal)`. Stop aborts the signal, and ends this at once,
   * whatever the session is waiting for. Resolves to the signal.
   */
  async listen(session, { canDiscard = false } = {}) {
    const microphone = await whileHere(Microphone.open((level, peak) => this.#measure(level, peak), visitSignal()));
    const { signal } = (this.#stopping = new AbortController());
    const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
    this.#describe("Stop", "Get ready");
    this.discard.hidden = !canDiscard;
    this.button.focus();
    this.button.scrollIntoView({ block: "nearest" });
    try {
      const work = whileHere(pause(LEAD_SECONDS)).then(() => signal.aborted || session(microphone, signal));
      await whileHere(Promise.race([work, stopped]));
    } finally {
      microphone.close();
      this.#stopping = null;
      this.#describe("Record", "Not recording");
      if (document.activeElement === this.discard) this.button.focus();
      this.discard.hidden = true;
    }
    return signal;
  }

  async #recordWhole(minSeconds, onRecording) {
    const blocks = [];
    let rate;
    const seconds = () => blocks.length * (blocks[0]?.seconds ?? 0);
    const session = async (microphone, signal) => {
      rate = microphone.rate;
      await beep();
      for await (const block of microphone.blocks(signal)) {
        blocks.push(block);
        if (seconds() >= MAX_SECONDS) break;
      }
    };
    const signal = await this.listen(session, { canDiscard: true });
    if (signal.reason === DISCARDED) return announce("That recording is discarded. Nothing was sent.");
    if (seconds() < minSeconds) {
      throw new Problem("That was too short. Wait for the beep, say it all, and only then press Stop.");
    }
    requireGoodLevel(blocks);
    await onRecording(wav(samplesOf(blocks), rate), { cutOff: !signal.aborted });
  }

  #describe(label, hint) {
    this.button.querySelector("span").textContent = label;
    this.button.classList.toggle("recording", this.#stopping !== null);
    this.hint.textContent = hint;
    this.#level = this.#peak = this.#shown = 0;
    this.#drawLevel();
  }

  /** The meter spans 60 dB. */
  #drawLevel() {
    const percent = Math.round(100 + (100 * Math.log10(Math.max(this.#level, 1e-3))) / 3);
    this.meter.setAttribute("aria-valuenow", percent);
    this.meter.style.setProperty("--level", `${percent}%`);
  }

  #measure(level, peak) {
    // Both fall slowly, so that the hint does not flicker between words.
    [this.#level, this.#peak] = [Math.max(level, this.#level * 0.9), Math.max(peak, this.#peak * 0.9995)];
    if (performance.now() - this.#shown < (reducedMotion.matches ? 1000 : 60)) return;
    this.#shown = performance.now();
    this.#drawLevel();
    const advice = this.#peak > CLIPPED ? "too loud, move back" : this.#level > QUIET ? "good level" : "speak now";
    this.hint.textContent = `Recording: ${advice}`;
  }
}
