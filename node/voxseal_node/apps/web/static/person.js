// Who is using this browser: one name, or nobody. Every tab shows the same person.
//
// Applications sign in by the session's cookie, with no screen. So the page turns to another person, or to nobody,
// only once any session that is not theirs has ended.

import { app, loadContext, metadata, post } from "./app.js";
import { ethereumProvider } from "./ethereum.js";
import { explain, Problem } from "./problems.js";
import { navigate } from "./router.js";
import { storage } from "./storage.js";
import { announce, interrupt, run } from "./view.js";

const CHOSEN = "last used";
const RECOVERING = "recovering";
const tabs = new BroadcastChannel("voxseal");

/** Carries on as whoever was chosen last, in any tab. */
export async function resumePerson() {
  const last = await storage.getItem(CHOSEN);
  const name = (await app.wallet.names()).includes(last) ? last : null;
  if (await hasOthersSession(name)) await signOut();
  await adopt(name);
}

/** Null is nobody, who may be `recovering` an account. The recovery code itself is not kept for the next person. */
export async function choosePerson(name, { recovering = false } = {}) {
  // Whoever is leaving may have signed in since the page last asked.
  if (app.name !== null || (await hasOthersSession(name))) await signOut();
  await storage.setItem(CHOSEN, name ?? "");
  await storage.setItem(RECOVERING, recovering ? "yes" : "");
  await adopt(name);
  tellOtherTabs();
}

/** Whether someone entered a recovery code, and has neither made an enrollment for it nor given up. */
export const isRecovering = async () => Boolean(await storage.getItem(RECOVERING));

/** Turns to nobody, and then shows the next screen with `open`. */
export async function leavePerson(open, options) {
  const { session } = app.context;
  await choosePerson(null, options);
  await open();
  if (session) announce("You are signed out.");
}

export const switchPerson = Object.assign(() => leavePerson(() => navigate("welcome")), { leaves: true });

export async function signOut() {
  try {
    await post("sign-out");
  } catch (error) {
    throw new Problem(`${explain(error)} Signing out failed, so applications may still sign in as the last person.`);
  }
  app.context.session = app.context.session_owner = null;
}

/** For any change to who is chosen, to the session or to the voice. */
export const tellOtherTabs = () => tabs.postMessage(null);

export function followOtherTabs() {
  tabs.onmessage = async () => {
    if (await isBehind()) return interrupt(followPerson);
    if (document.getElementById("screen").dataset.name === "account") await run(followChange);
  };
}

/** Routes call it too, since following another tab can fail or be cut short. */
export async function catchUp() {
  if (!(await isBehind())) return;
  await loadContext();
  await resumePerson();
}

const isBehind = async () => ((await storage.getItem(CHOSEN)) || null) !== app.name;

async function followPerson() {
  await catchUp();
  await navigate("home");
  announce(`Another tab switched to ${app.name ?? "nobody"}, and so has this one.`);
}

async function followChange() {
  await navigate("account");
  announce(`Something changed in another tab. You are ${app.context.session ? "" : "not "}signed in.`);
}

async function hasOthersSession(name) {
  const { session_owner: owner } = app.context;
  return owner && (name === null || owner !== (await app.wallet.enrollment(name)).id);
}

async function adopt(name) {
  app.wallet.provider = name === null ? undefined : ethereumProvider((await metadata(undefined, name)).ethereum);
  app.name = name;
}
