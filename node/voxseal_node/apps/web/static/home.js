// Where a visit starts, and where each task returns.

import { account } from "./account.js";
import { app, loadContext, post, use } from "./app.js";
import { restore } from "./backup.js";
import { enroll } from "./enroll.js";
import { actAsGuardian } from "./guardian.js";
import { recover } from "./recovery.js";
import { signIn } from "./signin.js";
import { show } from "./view.js";

export async function home() {
  if (app.name === null) return welcome();
  await loadContext();
  return app.context.application && (await canSignIn()) ? signIn() : account();
}

export async function welcome() {
  const people = (await app.wallet.names()).map((name) => ({ name }));
  const choose = ({ name }) => use(name).then(home);
  const actions = { enroll: () => enroll(), restore, recover, guardian: actAsGuardian, decline, choose };
  show("welcome", { people, known: people.length }, actions);
}

export async function decline() {
  location.assign((await post("decline", { request: app.request })).location);
}

/** The consent of the service that this page belongs to. */
export async function ownConsent() {
  return (await app.wallet.consents(app.name)).find(({ verifier }) => verifier === app.context.verifier);
}

export async function canSignIn() {
  return (await ownConsent())?.status === "live";
}
