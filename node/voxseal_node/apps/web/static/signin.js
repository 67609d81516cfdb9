// Signing in, by voice or by the service's alternative. The verifier judges; the page only carries the attempt.

import { account, describeFactors } from "./account.js";
import { app, loadContext, notes, post } from "./app.js";
import { renew } from "./enroll.js";
import { decline, home, ownConsent, welcome } from "./home.js";
import { finishRecovery, recover } from "./recovery.js";
import { askForVoice } from "./speaking.js";
import { announce, day, show } from "./view.js";

const SIGNATURE_SECONDS = 300;

export async function signIn() {
  const { recovery } = await notes();
  const shared = (await app.wallet.names()).length > 1;
  await askForVoice({
    values: { title: "Sign in with your voice", signingIn: true, name: app.name, shared },
    actions: { otherWays, account, welcome, decline },
    async check(audio, options) {
      const voice = await app.wallet.attempt(app.name, audio, options);
      const result = await post("voice", { request: app.request, voice, recovery_code: recovery });
      if (!result.accepted) return result.outcome;
      if (recovery) await finishRecovery(result.replaced);
      await signedIn(result);
    },
  });
}

/** `renewing(confirm)` makes the new enrollment, and erases the old one once `confirm` has resolved. */
export function approveRenewal(renewing, done) {
  return new Promise((asked, failed) => {
    const renewal = renewing(
      (successor) =>
        new Promise((approved, abandoned) => {
          const check = async (audio, options) => {
            const voice = await app.wallet.attempt(app.name, audio, options);
            const result = await post("voice", { request: app.request, successor, voice });
            if (!result.accepted) return result.outcome;
            approved();
            await renewal;
            await done();
          };
          const cancel = async () => {
            abandoned();
            await Promise.allSettled([renewal]);
            await home();
          };
          const values = { title: "Confirm that it is still you", confirming: true };
          askForVoice({ values, actions: { cancel }, successor, check }).then(asked, abandoned);
        }),
    );
    renewal.catch(failed);
  });
}

async function otherWays() {
  const { options, application, free_speech } = app.context;
  const allowed = application?.acr_values.includes("urn:voxseal:acr:key-code") ?? true;
  const values = {
    allowed,
    saved: options.alternatives.includes("saved-code"),
    fromService: options.alternatives.includes("service-code"),
    canSwitch: free_speech && (await ownConsent()).factors.includes("phrase"),
    enrollment: (await app.wallet.enrollment(app.name)).id,
  };
  show("other-ways", values, { useCode, freeSpeech, recover, signIn });
}

async function useCode(form) {
  announce("Checking your code…", { working: true });
  const { action, now } = await post("begin", { request: app.request });
  const { id: enrollment } = await app.wallet.enrollment(app.name);
  const message = { enrollment, verifier: app.context.verifier, action, deadline: now + SIGNATURE_SECONDS };
  const fields = { enrollment: "bytes32", verifier: "address", action: "string", deadline: "uint40" };
  const signature = await app.wallet.sign(app.name, "SignInWithCode", fields, message);
  await signedIn(await post("code", { request: app.request, message, signature, code: form.get("code") }));
}

/** Dropping the phrase weakens the consent, so it takes the voice under the present one, or the service's approval. */
export async function freeSpeech() {
  const terms = { service: app.context.verifier, freeSpeech: true };
  const switched = async () => {
    await signIn();
    announce("From now on you can say anything you like.");
  };
  const approved = async () => {
    announce("Changing your consent…", { working: true });
    await app.wallet.grant(app.name, terms);
    await switched();
  };
  const check = async (voice, { challenge }) => {
    await app.wallet.grant(app.name, { ...terms, voice, challenge });
    await switched();
  };
  const values = { title: "Say the digits one last time", confirming: true };
  const byVoice = () => askForVoice({ values, actions: { cancel: freeSpeech }, check });
  show("free-speech", { enrollment: (await app.wallet.enrollment(app.name)).id }, { byVoice, approved, home });
}

async function signedIn({ factors }) {
  await loadContext();
  if (!app.context.application) {
    await account();
    return announce(`You are signed in. ${describeFactors(factors)}`);
  }
  // Opening the authorization request again, now with a session, sends the person back to the application.
  const proceed = () => location.reload();
  const { expiry, secondsLeft } = await app.wallet.enrollment(app.name);
  const values = {
    expiring: secondsLeft <= app.context.warning_seconds,
    expiry: day(expiry),
    voiceless: !factors.includes("voice"),
  };
  if (values.expiring || values.voiceless)
    return show("signed-in", { ...values, checked: describeFactors(factors) }, { proceed, renew });
  announce(`You are signed in. Returning to ${app.context.application.name}…`, { working: true });
  proceed();
}
