// One-time codes that a person keeps, for a day when they cannot speak.

import { post } from "./app.js";
import { links } from "./router.js";
import { download, show } from "./view.js";

export function saveCodes() {
  show("codes", {}, { make, ...links("account", "signIn") });
}

async function make() {
  const { codes } = await post("saved-codes");
  const all = `${codes.join("\n")}\n`;
  const actions = { save: () => download("voxseal-codes.txt", all), ...links("account") };
  show("codes", { made: true, all, codes: codes.map((code) => ({ code })) }, actions);
}
