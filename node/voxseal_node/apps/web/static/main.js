// The page's entry point: every route, and the first screen.

import { account } from "./account.js";
import { app, loadContext, openWallet } from "./app.js";
import { enroll, renew } from "./enroll.js";
import { actAsGuardian, nameGuardian } from "./guardian.js";
import { home, welcome } from "./home.js";
import { backUp, recover, restore } from "./recovery.js";
import { defineRoutes, navigate } from "./router.js";
import { freeSpeech, otherWays, signIn } from "./signin.js";
import { run, show } from "./view.js";

/** Back can reach such a route when nobody is selected any longer. */
const personal = (route) => () => (app.name === null ? navigate("home") : route());

defineRoutes({
  account: personal(account),
  backUp,
  enroll,
  freeSpeech: personal(freeSpeech),
  guardian: actAsGuardian,
  home,
  nameGuardian: personal(nameGuardian),
  otherWays: personal(otherWays),
  recover,
  renew: personal(renew),
  restore,
  signIn: personal(signIn),
  welcome,
});

async function start() {
  await loadContext();
  // A browser keeps the key by origin, so the page must always be opened under the same name.
  const { origin } = new URL(app.context.issuer);
  if (location.origin !== origin) return location.replace(origin + location.pathname + location.search);
  document.getElementById("service").textContent = app.context.service;
  document.getElementById("help").textContent = app.context.options.help;
  await openWallet();
  await navigate("home");
}

run(() =>
  start().catch((error) => {
    show("failed", {}, { reload: () => location.reload() });
    throw error;
  }),
);
