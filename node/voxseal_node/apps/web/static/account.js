// A person's own page. Withdrawing needs only the key, so that someone who is locked out stays in control.

import { app, decline, loadContext, metadata, post } from "./app.js";
import { showReceipts } from "./receipts.js";
import { links } from "./router.js";
import { storage } from "./storage.js";
import { announce, describeFactors, download, formatDate, formatDateTime, formatList, show } from "./view.js";

const STATUSES = { live: "Allowed", revoked: "Revoked", expired: "Expired", erased: "Ended" };

export async function account() {
  const { wallet, name } = app;
  const [enrollment, consents, { backedUp }] = await Promise.all([
    wallet.enrollment(name),
    wallet.consents(name),
    metadata(),
    loadContext(),
  ]);
  const { options, verifier, free_speech, warning_seconds } = app.context;
  const session = app.context.session?.enrollment === enrollment.id ? app.context.session : null;
  const [live, own] = [enrollment.status === "live", consents.find((consent) => consent.verifier === verifier)];
  const allowed = live && own?.status === "live";
  const values = {
    name,
    live,
    [enrollment.status]: true,
    enrollment: enrollment.id,
    expiry: formatDate(enrollment.expiry),
    expiring: live && enrollment.secondsLeft <= warning_seconds,
    guardian: enrollment.guardian,
    unsaved: live && !backedUp,
    session,
    checked: session && describeFactors(session.factors),
    history: session?.history.map(({ time, event }) => ({ when: formatDateTime(time), event })).toReversed(),
    allowed,
    withheld: live && !allowed,
    canSignIn: allowed && (!session || app.context.application),
    canGetCredential: ["key", "voice"].every((factor) => session?.factors.includes(factor)),
    canSaveCodes: allowed && options.alternatives.includes("saved-code"),
    canDropPhrase: allowed && free_speech && own.factors.includes("phrase"),
    canAddPhrase: allowed && !own.factors.includes("phrase"),
    consents: consents.map((consent) => ({
      ...consent,
      allowed: consent.status === "live",
      searchable: consent.status === "live" && consent.identify,
      canAllowSearch: consent.status === "live" && !consent.identify && consent.verifier === enrollment.witness,
      canGrant: live && consent.status !== "live",
      status: STATUSES[consent.status],
      needs: formatList(consent.factors),
    })),
  };
  const actions = {
    ...links("backUp", "enroll", "freeSpeech", "nameGuardian", "recover", "renew", "signIn", "welcome"),
    credential,
    decline,
    erase,
    forget,
    saveCodes,
    signOut,
    revoke: (consent) =>
      change(wallet.revoke(name, { service: consent.verifier }), `${consent.service} can no longer check your voice.`),
    allowSearch,
    stopSearch: ({ service, verifier }) =>
      change(
        wallet.grant(name, { service: verifier, identify: false }),
        `${service} can no longer search for your voice.`,
      ),
    // Searching is agreed to on a screen of its own, so it does not come back with a consent that had ended.
    grant: (consent) =>
      change(
        wallet.grant(name, { service: consent.verifier, identify: false }),
        `${consent.service} may check your voice again.`,
      ),
    grantOwn: () => actions.grant({ verifier, service: app.context.service }),
    addPhrase: () =>
      change(wallet.grant(name, { service: verifier, freeSpeech: false }), "You will be asked for digits again."),
  };
  showReceipts(show("account", values, actions).querySelector(".receipts"));
}

async function change(work, done) {
  announce("Recording your choice…", { working: true });
  await work;
  await account();
  announce(done);
}

function allowSearch({ service, verifier }) {
  const allow = () =>
    change(
      app.wallet.grant(app.name, { service: verifier, identify: true }),
      `${service} may now search for your voice.`,
    );
  show("searching", { service }, { allow, cancel: account });
}

function signOut() {
  return change(post("sign-out"), "You are signed out.");
}

function saveCodes() {
  const make = async () => {
    const { codes } = await post("saved-codes");
    const save = () => download("voxseal-codes.txt", `${codes.join("\n")}\n`);
    show("codes", { made: true, codes: codes.map((code) => ({ code })) }, { save, ...links("account") });
  };
  show("codes", {}, { make, ...links("account", "signIn") });
}

/** Hands a recent voice check to the person's identity wallet. */
function credential() {
  show("credential", { explaining: true }, { offer, ...links("account", "signIn") });
}

/** The QR code and the number are never on the screen together, so that one photograph cannot take both. */
async function offer() {
  const { uri, qr_code, transaction_code } = await post("credential-offer");
  const reveal = () => show("credential", { code: transaction_code }, { offer, ...links("account") });
  const screen = show("credential", { offered: true }, { reveal, ...links("account") });
  screen.querySelector("img").src = qr_code;
  screen.querySelector("a").href = uri;
}

function erase() {
  const confirmed = () => change(app.wallet.erase(app.name), "Your voice is erased. Nobody can check it again.");
  show("erase", {}, { erase: confirmed, cancel: account });
}

async function forget() {
  const confirmed = async () => {
    await post("sign-out");
    await storage.clear();
    location.reload();
  };
  show("forget", { names: formatList(await app.wallet.names()) }, { forget: confirmed, ...links("account", "backUp") });
}
