// "Repeat after me": one digit at a time, so that nothing has to be read or remembered.
//
// A sound counts as an answer only if the verifier finds the digit in it, and only that part is kept. The voice is
// checked once, when the answers together make the phrase, so a round that ends sooner costs no attempt.

import { post } from "./app.js";
import { encodeAudio } from "./client/voxseal.js";
import { sayDigit } from "./playback.js";
import { Problem } from "./problems.js";
import { joined, loudest, MUTED, requireGoodLevel, samplesOf, smallWav, wav } from "./sound.js";

const [WORD_SECONDS, PAUSE_SECONDS] = [0.1, 0.6];
/** The digit is said again after this much quiet, or else after this long in all. */
const [PATIENCE_SECONDS, ASK_SECONDS] = [5, 20];
/** The verifier takes answers of up to 10 s. */
const ANSWER_SECONDS = 8;
const [ASKS, ASKS_IN_SILENCE] = [4, 2];
const GAP_SECONDS = 0.15;

export class Round {
  #answers = [];
  #rate;

  constructor(digits, language) {
    Object.assign(this, { digits, language });
  }

  get answered() {
    return this.#answers.length;
  }

  forgetLast() {
    this.#answers.pop();
  }

  /** Asks for the digits that are left. Whatever ends it early, the answers so far are kept. */
  async carryOn(microphone, signal, onDigit) {
    this.#rate = microphone.rate;
    while (!signal.aborted && this.answered < this.digits.length) {
      const answer = await this.#ask(microphone, signal, () => onDigit(this.answered));
      if (!signal.aborted) this.#answers.push(answer);
    }
  }

  /** A WAV file of the whole phrase, or null if the verifier would not understand it. */
  async recording() {
    const gap = new Float32Array(GAP_SECONDS * this.#rate);
    const file = wav(joined([gap, ...this.#answers.flatMap((answer) => [answer, gap])]), this.#rate);
    const message = { audio: await encodeAudio(file), digits: this.digits.join(""), language: this.language };
    return (await post("answers", message)).understood ? file : null;
  }

  async #ask(microphone, signal, onAsk) {
    const [digit, heard] = [this.digits[this.answered], []];
    for (let asked = 0; asked < (loudest(heard) < MUTED ? ASKS_IN_SILENCE : ASKS); asked++) {
      onAsk();
      await sayDigit(digit, this.language);
      for await (const blocks of sounds(microphone.blocks(signal))) {
        heard.push(...blocks);
        const answer = loudest(blocks) >= MUTED && (await this.#find(digit, samplesOf(blocks)));
        if (answer) return answer;
      }
      if (signal.aborted) return null;
    }
    requireGoodLevel(heard);
    throw new Problem(`We could not make out the digit ${digit}. It may help to move away from noise.`);
  }

  async #find(digit, samples) {
    const audio = await encodeAudio(await smallWav(samples, this.#rate));
    const { seconds } = await post("answer", { audio, digit, language: this.language });
    return seconds && samples.slice(...seconds.map((second) => Math.round(second * this.#rate)));
  }
}

/**
 * Each stretch of sound, when a pause follows it. The last is simply the latest few seconds, which hold the answer
 * if it did not stand out from the noise, or had a pause within it.
 */
async function* sounds(blocks) {
  const all = [];
  let [start, spoken, quiet] = [0, 0, 0];
  for await (const block of blocks) {
    all.push(block);
    const count = (seconds) => Math.round(seconds / block.seconds);
    [spoken, quiet] = block.standsOut ? [spoken + block.seconds, 0] : [spoken, quiet + block.seconds];
    const isFull = all.length - start >= count(ANSWER_SECONDS);
    if (isFull || (spoken >= WORD_SECONDS && quiet >= PAUSE_SECONDS)) {
      yield all.slice(start);
      [start, spoken] = [all.length - count(PAUSE_SECONDS), 0];
    }
    if (quiet >= PATIENCE_SECONDS || all.length >= count(ASK_SECONDS + (spoken ? ANSWER_SECONDS : 0))) {
      return yield all.slice(-count(ANSWER_SECONDS));
    }
  }
}
