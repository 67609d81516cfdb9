import { app, loadContext, openWallet } from "./app.js";
import { home } from "./home.js";
import { run, show } from "./view.js";

async function start() {
  await loadContext();
  // A browser keeps the key by origin, so the page must always be opened under the same name.
  const { origin } = new URL(app.context.issuer);
  if (location.origin !== origin) return location.replace(origin + location.pathname + location.search);
  document.getElementById("service").textContent = app.context.service;
  document.getElementById("help").textContent = app.context.options.help;
  await openWallet();
  await home();
}

run(() =>
  start().catch((error) => {
    show("failed", {}, { reload: () => location.reload() });
    throw error;
  }),
);
