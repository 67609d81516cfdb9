// The record button and its level meter. Nothing is announced while it listens: a screen reader would be recorded.

import { CLIPPED, Microphone, QUIET } from "./microphone.js";
import { beep, pause, sayDigit } from "./playback.js";
import { render, run } from "./view.js";
import { visitSignal, whileHere } from "./visit.js";

/** Time for a screen reader to finish saying the button's new name. */
const LEAD_SECONDS = 0.7;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export class Recorder {
  #stopping = null;
  #peak = 0;
  #level = 0;
  #shown = 0;

  /** Fills the screen's `.recorder`. `onRecording` gets a WAV file of at least `minSeconds`. */
  constructor(screen, minSeconds, onRecording) {
    const container = screen.querySelector(".recorder");
    container.append(render("recorder", {}));
    [this.button, this.meter, this.hint] = ["button", ".meter", ".hint"].map((part) => container.querySelector(part));
    this.finish = (microphone) => onRecording(microphone.recording(minSeconds));
    this.button.addEventListener("click", () => {
      if (this.#stopping) this.#stopping.abort();
      else run(() => this.#record((microphone, signal) => this.#freeSpeech(microphone, signal)), this.button);
    });
  }

  /** Says one digit at a time and waits for its answer, so that nothing has to be read or remembered. */
  repeatAfterMe(digits, language, onDigit) {
    return this.#record(async (microphone, signal) => {
      for (const [index, digit] of digits.entries()) {
        if (signal.aborted) break;
        this.hint.textContent = "Listen";
        onDigit(index);
        await sayDigit(digit, language);
        await microphone.listen(signal, { oneWord: true });
      }
      onDigit(null);
    });
  }

  async #freeSpeech(microphone, signal) {
    await beep();
    await microphone.listen(signal);
  }

  async #record(session) {
    const microphone = await Microphone.open((level, peak) => this.#measure(level, peak), visitSignal());
    this.#stopping = new AbortController();
    this.#describe("Stop", "Get ready");
    this.button.focus();
    this.button.scrollIntoView({ block: "nearest" });
    try {
      await whileHere(pause(LEAD_SECONDS));
      await whileHere(session(microphone, this.#stopping.signal));
    } finally {
      microphone.close();
      this.#stopping = null;
      this.#describe("Record", "Not recording");
    }
    await this.finish(microphone);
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
