// Collecting an enrollment's recordings, from the microphone or from files.

import { Problem } from "./problems.js";
import { Recorder } from "./recorder.js";
import { links } from "./router.js";
import { announce, show, warn } from "./view.js";

const TAKES = [
  "Zero, one, two, three, four, five, six, seven, eight, nine.",
  "I am setting up my voice today, so that signing in is quick, easy and under my control.",
  "Nine, eight, seven, six, five, four, three, two, one, zero.",
];
const MIN_SECONDS = 2.5;
const MAX_FILES = 20;
const MAX_BYTES = 32 * 2 ** 20;

export function record(submit, clips = []) {
  const send = async (all) => {
    announce("Checking your recordings…", { working: true });
    try {
      await submit(all);
    } catch (error) {
      if (error.kind !== "audio") throw error;
      record(submit);
      warn(error.message);
    }
  };
  const upload = (form) => {
    const files = form.getAll("files");
    if (files.length > MAX_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_BYTES) {
      throw new Problem(
        `Choose at most ${MAX_FILES} files, of ${MAX_BYTES >> 20} MB in all. Half a minute of speech is plenty.`,
      );
    }
    return send(files);
  };
  const values = { number: clips.length + 1, takes: TAKES.length, text: TAKES[clips.length] };
  new Recorder(show("take", values, { upload, ...links("home") }), MIN_SECONDS, (clip) =>
    clips.length + 1 < TAKES.length ? record(submit, [...clips, clip]) : send([...clips, clip]),
  );
}
