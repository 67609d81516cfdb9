// After a lost key or a changed voice: a code from the service ties a new enrollment to the old account.

import { app, notes, post } from "./app.js";
import { enroll } from "./enroll.js";
import { home } from "./home.js";
import { signIn } from "./signin.js";
import { show } from "./view.js";

export function recover() {
  const submit = async (form) => {
    const code = form.get("code");
    await post("recovery", { code });
    if (app.name === null || !(await notes()).recovery) return enroll(code);
    await notes({ recovery: code }); // The new enrollment is made already, and its first code ran out.
    await signIn();
  };
  show("recover", {}, { submit, home });
}

/** The enrollment that was replaced is erased, if this browser has its key. */
export async function finishRecovery(replaced) {
  await notes({ recovery: undefined });
  for (const name of await app.wallet.names()) {
    if ((await app.wallet.enrollment(name)).id === replaced) await app.wallet.erase(name);
  }
}
