// Signing in, by voice or by the service's alternative. The verifier decides; the page only sends the attempt.

import { app, decline, loadContext, metadata, ownConsent, post } from "./app.js";
import { links, navigate } from "./router.js";
import { announce, describeFactors, formatDate, show } from "./view.js";
import { askForVoice } from "./voice-prompt.js";

const SIGNATURE_SECONDS = 300;

export async function signIn() {
  const { recovery } = await metadata();
  const shared = (await app.wallet.names()).length > 1;
  await askForVoice({
    values: { title: "Sign in with your voice", signingIn: true, name: app.name, shared },
    actions: { decline, ...links("account", "otherWays", "welcome") },
    async check(audio, options) {
      const voice = await app.wallet.attempt(app.name, audio, options);
      const result = await post("voice", { request: app.request, voice, recovery_code: recovery });
      if (!result.accepted) return result.outcome;
      if (recovery) await finishRecovery(result.replaced);
      await signedIn(result);
    },
  });
}

/** The enrollment that was replaced is erased, if this browser has its key. */
async function finishRecovery(replaced) {
  await metadata({ recovery: undefined });
  for (const name of await app.wallet.names()) {
    if ((await app.wallet.enrollment(name)).id === replaced) await app.wallet.erase(name);
  }
}

export async function otherWays() {
  const { options, application, free_speech } = app.context;
  const allowed = application?.acr_values.includes("urn:voxseal:acr:key-code") ?? true;
  const values = {
    allowed,
    saved: options.alternatives.includes("saved-code"),
    fromService: options.alternatives.includes("service-code"),
    canSwitch: free_speech && (await ownConsent()).factors.includes("phrase"),
    enrollment: (await app.wallet.enrollment(app.name)).id,
  };
  show("other-ways", values, { useCode, ...links("freeSpeech", "recover", "signIn") });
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
  show(
    "free-speech",
    { enrollment: (await app.wallet.enrollment(app.name)).id },
    { byVoice, approved, ...links("home") },
  );
}

async function signedIn({ factors }) {
  await loadContext();
  if (!app.context.application) {
    await navigate("account");
    return announce(`You are signed in. ${describeFactors(factors)}`);
  }
  // Opening the authorization request again, now with a session, sends the person back to the application.
  const proceed = () => location.reload();
  const { expiry, secondsLeft } = await app.wallet.enrollment(app.name);
  const values = {
    expiring: secondsLeft <= app.context.warning_seconds,
    expiry: formatDate(expiry),
    voiceless: !factors.includes("voice"),
  };
  if (values.expiring || values.voiceless)
    return show("signed-in", { ...values, checked: describeFactors(factors) }, { proceed, ...links("renew") });
  announce(`You are signed in. Returning to ${app.context.application.name}…`, { working: true });
  proceed();
}
