// A person's own page. Withdrawing needs only the key, so that someone who is locked out stays in control.

import { app, loadContext, notes, post } from "./app.js";
import { backUp } from "./backup.js";
import { credential } from "./credential.js";
import { enroll, renew } from "./enroll.js";
import { nameGuardian } from "./guardian.js";
import { decline, welcome } from "./home.js";
import { showReceipts } from "./receipts.js";
import { recover } from "./recovery.js";
import { freeSpeech, signIn } from "./signin.js";
import { storage } from "./storage.js";
import { announce, day, download, listed, moment, show } from "./view.js";

const STATUSES = { live: "Allowed", revoked: "Revoked", expired: "Expired", erased: "Ended" };

export function describeFactors(factors) {
  return `We checked your ${listed(factors)}.${factors.includes("voice") ? "" : " No voice was checked."}`;
}

export async function account() {
  const { wallet, name } = app;
  const [enrollment, consents, { backedUp }] = await Promise.all([
    wallet.enrollment(name),
    wallet.consents(name),
    notes(),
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
    expiry: day(enrollment.expiry),
    expiring: live && enrollment.secondsLeft <= warning_seconds,
    guardian: enrollment.guardian,
    unsaved: live && !backedUp,
    session,
    checked: session && describeFactors(session.factors),
    history: session?.history.map(({ time, event }) => ({ when: moment(time), event })).toReversed(),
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
      needs: listed(consent.factors),
    })),
  };
  const actions = {
    ...{
      signIn,
      signOut,
      renew,
      recover,
      backUp,
      nameGuardian,
      freeSpeech,
      saveCodes,
      erase,
      forget,
      welcome,
      decline,
    },
    credential,
    enroll: () => enroll(),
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
    show("codes", { made: true, codes: codes.map((code) => ({ code })) }, { save, account });
  };
  show("codes", {}, { make, signIn, account });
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
  show("forget", { names: listed(await app.wallet.names()) }, { forget: confirmed, backUp, account });
}
