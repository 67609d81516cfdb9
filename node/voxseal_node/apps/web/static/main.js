// The page's entry point: every route, and the first screen.

import { account } from "./account.js";
import { app, loadContext, openWallet } from "./app.js";
import { backUp, restore } from "./backup.js";
import { enroll, renew } from "./enroll.js";
import { actAsGuardian } from "./guardian.js";
import { home, welcome } from "./home.js";
import { nameGuardian } from "./own-guardian.js";
import { catchUp, followOtherTabs, resumePerson } from "./person.js";
import { hasUnfinishedRecovery, recover, unfinishedRecovery } from "./recovery.js";
import { defineRoutes, navigate } from "./router.js";
import { freeSpeech, otherWays, signIn } from "./signin.js";
import { run, show } from "./view.js";

/** A route for whoever is chosen. Back can reach it when nobody is. */
const personal = (route) => async () => {
  await catchUp();
  if (app.name === null) return navigate("home");
  return (await hasUnfinishedRecovery()) ? unfinishedRecovery() : route();
};

/** A route that shows nobody, which would be untrue while somebody is chosen and may be signed in. */
const anonymous = (route) => async (parameter) => {
  await catchUp();
  return app.name === null ? route(parameter) : navigate("home");
};

defineRoutes({
  account: personal(account),
  backUp,
  enroll: anonymous(enroll),
  freeSpeech: personal(freeSpeech),
  guardian: anonymous(actAsGuardian),
  home,
  nameGuardian: personal(nameGuardian),
  otherWays: personal(otherWays),
  recover,
  renew: personal(renew),
  restore: anonymous(restore),
  signIn: personal(signIn),
  welcome: anonymous(welcome),
});

async function start() {
  await loadContext();
  // A browser keeps the key by origin, so the page must always be opened under the same name.
  const { origin } = new URL(app.context.issuer);
  if (location.origin !== origin) return location.replace(origin + location.pathname + location.search);
  document.getElementById("service").textContent = app.context.service;
  document.getElementById("help").textContent = app.context.options.help;
  await openWallet();
  await resumePerson();
  followOtherTabs();
  await navigate("home");
}

run(() =>
  start().catch((error) => {
    show("failed", {}, { reload: () => location.reload() });
    throw error;
  }),
);
