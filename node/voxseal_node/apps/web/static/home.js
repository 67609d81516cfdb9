// Where a visit starts, and where each task returns.

import { app, decline, loadContext, ownConsent } from "./app.js";
import { choosePerson, isRecovering } from "./person.js";
import { links, navigate } from "./router.js";
import { show } from "./view.js";

export async function home() {
  if (app.name === null) return navigate((await isRecovering()) ? "recover" : "welcome");
  await loadContext();
  const signingIn = app.context.application && (await ownConsent())?.status === "live";
  return navigate(signingIn ? "signIn" : "account");
}

export async function welcome() {
  const people = (await app.wallet.names()).map((name) => ({ name }));
  const choose = async ({ name }) => {
    await choosePerson(name);
    await navigate("home");
  };
  const actions = { ...links("enroll", "restore", "recover", "guardian"), decline, choose };
  show("welcome", { people, known: people.length }, actions);
}
