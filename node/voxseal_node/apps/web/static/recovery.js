// Getting an account back with a code from the service.
//
// A code is first held only by the screens that follow its entry, then stored for the one enrollment that they make,
// and spent as soon as that is live. Until then the enrollment opens no other screen, where it might start an account.

import { app, loadContext, metadata, post } from "./app.js";
import { choosePerson, isRecovering, leavePerson, switchPerson } from "./person.js";
import { Problem } from "./problems.js";
import { link, navigate } from "./router.js";
import { signedIn } from "./signin.js";
import { postWithKey, readStanding } from "./standing.js";
import { announce, show, warn } from "./view.js";
import { askForVoice } from "./voice-prompt.js";

const STALE = "Your recovery code no longer works: it has expired, or was used or replaced. No voice was checked.";

export async function recover() {
  const submit = async (form) => {
    const code = await checkedCode(form);
    await leavePerson(() => navigate("enroll", code), { recovering: true });
  };
  const interrupted = await isRecovering();
  show(
    "recover",
    { interrupted, session: app.context.session },
    { submit, cancel: interrupted ? giveUpRecovery : link("home") },
  );
  if (interrupted) warn("Getting an account back was interrupted. Enter the recovery code again to go on.");
}

export async function giveUpRecovery() {
  await choosePerson(null);
  await navigate("home");
}

/** Call before the enrollment can become live. */
export const keepRecoveryCode = (name, enrollment, code) => metadata({ recovery: { enrollment, code } }, name);

/** Whether the enrollment in use was made to get an account back, and has not got it. */
export async function hasUnfinishedRecovery() {
  const { recovery } = await metadata();
  if (!recovery) return false;
  const { id, status } = await app.wallet.enrollment(app.name);
  // Release 0.1.0 stored a bare code. It may be another person's, so it is asked for again.
  const isOwn = (recovery.enrollment ?? id) === id;
  if (isOwn && status === "live" && !(await readStanding()).recovered) return true;
  await metadata({ recovery: undefined });
  return false;
}

export async function unfinishedRecovery() {
  const actions = { finish: finishRecovery, submit: useNewCode, startAfresh, switchPerson };
  show("unfinished-recovery", { name: app.name, hasCode: (await metadata()).recovery.code }, actions);
}

export async function finishRecovery() {
  announce("Getting your account back…", { working: true });
  const { code } = (await metadata()).recovery;
  if (await isStale(code)) return askForNewCode();
  const { replaced } = await postWithKey("recover", { code });
  const oldVoice = await settle(replaced);
  show("enrolled", { recovered: true, oldVoice }, { signIn: link("signIn"), backUp: link("backUp") });
}

/** Someone else may be at the keyboard by now, so a new code goes only with the voice that was set up. */
async function useNewCode(form) {
  const code = await checkedCode(form);
  await askForVoice({
    values: { title: "Confirm that this voice is yours", confirming: true },
    actions: { cancel: link("home") },
    async check(audio, options) {
      if (await isStale(code)) return askForNewCode();
      const voice = await app.wallet.attempt(app.name, audio, options);
      const result = await post("voice", { request: app.request, voice, recovery_code: code });
      if (!result.accepted) return result;
      await signedIn(result, `Your account is back. ${await settle(result.replaced)}`);
    },
  });
}

async function askForNewCode() {
  const { enrollment } = (await metadata()).recovery;
  await keepRecoveryCode(app.name, enrollment, null);
  await navigate("account");
  warn(`${STALE} Ask ${app.context.service} for another.`);
}

async function startAfresh() {
  await metadata({ recovery: undefined });
  await navigate("home");
  announce("This voice will sign in as a new person, without the old account.");
}

/** Erases the enrollment that was replaced, if this browser has its key, and says what became of it. */
async function settle(replaced) {
  await metadata({ recovery: undefined });
  try {
    for (const name of await app.wallet.names()) {
      if ((await app.wallet.enrollment(name)).id !== replaced) continue;
      await app.wallet.erase(name);
      return `Your old voice, “${name}”, is erased.`;
    }
  } catch {
    // The account is back even so, and what follows is still true.
  }
  return "Your old enrollment no longer signs in here. It lasts until it expires, unless you or a guardian erase it.";
}

async function checkedCode(form) {
  const code = form.get("code");
  if (await isStale(code)) throw new Problem("This code is mistyped, used or expired. Check it, or ask for another.");
  return code;
}

async function isStale(code) {
  await loadContext(); // A page that is out of date would be refused in the same way as its code.
  try {
    await post("recovery", { code });
    return false;
  } catch (error) {
    if (error.kind !== "not-authorised") throw error;
    return true;
  }
}
