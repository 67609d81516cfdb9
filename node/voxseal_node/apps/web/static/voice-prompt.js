// The screen that asks for a voice: a phrase that is shown and spoken, or free speech.

import { app, metadata, post } from "./app.js";
import { Recorder } from "./recorder.js";
import { pause, sayDigit } from "./playback.js";
import { explain } from "./problems.js";
import { announce, render, run, show, warn } from "./view.js";

const MIN_SECONDS = 1;
const ADVICE = {
  rejected: "That did not sound enough like you. Try somewhere quieter, in your usual voice.",
  "wrong phrase": "We did not hear those digits. Say them one by one, in order.",
  replay: "That sounded like a recording that was used before. Please speak again.",
};

/**
 * `check(audio, { challenge, action })` verifies a recording. It moves to another screen, or else returns the
 * outcome that refused it. `successor` is the enrollment that this voice is asked to approve, if any.
 */
export async function askForVoice({ values, actions, successor, check }) {
  const { verifier: service, languages } = app.context;
  const needsPhrase = await app.wallet.needsPhrase(app.name, { service });
  const { id: enrollment } = await app.wallet.enrollment(app.name);
  const preferred = [(await metadata()).language, ...navigator.languages.map((tag) => tag.slice(0, 2)), "en"];
  let language = preferred.find((code) => languages.includes(code));
  let prompt, digits, timer;

  async function begin() {
    const phrase = needsPhrase ? { enrollment, language } : null;
    prompt = await post("begin", { request: app.request, successor, phrase });
    if (!needsPhrase) return;
    digits = prompt.challenge.phrase.split(" ").map(Number);
    clearTimeout(timer);
    timer = setTimeout(expire, (prompt.challenge.expiry - prompt.now) * 1000);
  }

  function showPhrase() {
    phrase?.replaceChildren(render("digits", { digits: digits.map((digit) => ({ digit })) }));
    phrase?.setAttribute("lang", language);
  }

  async function replacePhrase() {
    await begin();
    showPhrase();
    return needsPhrase ? ` Your new digits are ${digits.join(", ")}.` : "";
  }

  /** `run` does nothing during a recording, whose phrase is replaced when the verifier refuses it. */
  function expire() {
    if (phrase.isConnected) run(async () => announce(`Those digits expired.${await replacePhrase()}`));
  }

  async function submit(audio) {
    announce("Checking your voice…", { working: true });
    try {
      const outcome = await check(audio, { service, challenge: prompt.challenge?.id, action: prompt.action });
      if (outcome) warn(`${ADVICE[outcome]}${await replacePhrase()}`);
    } catch (error) {
      if (error.kind === "audio") throw error; // Unusable audio leaves the phrase unspent.
      const fresh = await replacePhrase().catch(() => "");
      if (error.kind === "challenge") announce(`Those digits expired, which does not count against you.${fresh}`);
      else warn(`${explain(error)}${fresh}`);
    }
  }

  const highlight = (current) =>
    [...phrase.children].forEach((digit, index) => digit.classList.toggle("now", index === current));
  const repeat = () => recorder.repeatAfterMe(digits, language, highlight);

  async function listen() {
    for (const [index, digit] of digits.entries()) {
      highlight(index);
      await sayDigit(digit, language);
      await pause(0.1);
    }
    highlight(null);
  }

  async function chooseLanguage(form) {
    await metadata({ language: (language = form.get("language")) });
    announce(`Language changed.${await replacePhrase()}`);
  }

  await begin();
  const names = languages.map((code) => ({ code, name: new Intl.DisplayNames("en", { type: "language" }).of(code) }));
  const screen = show(
    "speak",
    { ...values, needsPhrase, languages: names },
    { ...actions, listen, repeat, chooseLanguage },
  );
  const phrase = screen.querySelector(".phrase");
  const recorder = new Recorder(screen, MIN_SECONDS, submit);
  if (needsPhrase) screen.querySelector("select").value = language;
  showPhrase();
}
