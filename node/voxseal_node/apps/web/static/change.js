// Making a change from a person's own page, and telling them what came of it.

import { app, loadContext, post } from "./app.js";
import { InputError } from "./client/voxseal.js";
import { signOut, tellOtherTabs } from "./person.js";
import { explain, Problem } from "./problems.js";
import { navigate } from "./router.js";
import { announce } from "./view.js";

/** `work` resolves to a sentence that says what it did. Part of it may hold even if it fails, so the page is read anew. */
export async function change(work) {
  const wasSignedIn = app.context.session;
  const signedOut = async () => (wasSignedIn && (await hasSessionEnded()) ? " You are signed out." : "");
  announce("Recording your choice…", { working: true });
  let done;
  try {
    done = await work();
  } catch (error) {
    // Bad input changed nothing, and the screen still has what was typed.
    if (error instanceof InputError || !(await redraw().catch(() => false))) throw error;
    throw new Problem(`${explain(error)} This page shows how things stand now.${await signedOut()}`);
  } finally {
    tellOtherTabs();
  }
  await navigate("account").catch((error) => {
    throw new Problem(`${done} But your page could not be shown again. ${explain(error)}`);
  });
  announce(`${done}${await signedOut()}`);
}

/** Any grant ends the service's sessions, but it lets one go on if only searching changed. */
export async function stayingSignedIn(grant) {
  const ticket = app.context.session?.ticket;
  await grant;
  if (ticket) await post("keep-session", { ticket }).catch(() => {}); // `change` says so if the session has ended.
}

/** A session that keepers cannot vouch for only pauses, so it is ended before anyone is told that it has. */
async function hasSessionEnded() {
  if (app.context.session) return false;
  if (app.context.session_owner) await signOut().catch(() => {});
  return !app.context.session_owner;
}

/** While the service is out of reach, the screen stays, so that the person can try again. */
async function redraw() {
  await loadContext();
  await navigate("account");
  return true;
}
