// What the person is told when something goes wrong.

import { VoxsealError } from "./client/voxseal.js";

export const ANSWER_SECONDS = 30;
export const UNREACHABLE = "The service cannot be reached. Check your connection, and try again.";

/** An error whose message was written for the person. `kind` is as in the client's errors. */
export class Problem extends Error {
  constructor(message, kind = "input") {
    super(message);
    this.kind = kind;
  }
}

/** For the page's own files, which it loads when first needed. */
export function loaded(work) {
  const late = new Promise((_, reject) => setTimeout(reject, ANSWER_SECONDS * 1000));
  return Promise.race([work, late]).catch(() => {
    throw new Problem(UNREACHABLE, "unavailable");
  });
}

/** A sentence for the person. The words of the browser, or of a bug, go only to the console. */
export function explain(error) {
  if (error instanceof Problem || error instanceof VoxsealError) return sentence(error.message);
  console.error(error);
  return "Something went wrong on this page. Try again, and reload the page if it happens again.";
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
