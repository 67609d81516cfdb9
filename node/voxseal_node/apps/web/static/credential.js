// Handing a recent voice check to the person's identity wallet.

import { post } from "./app.js";
import { links } from "./router.js";
import { show } from "./view.js";

export function credential() {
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
