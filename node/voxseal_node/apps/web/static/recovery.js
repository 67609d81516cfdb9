// Getting back in after a lost key or a changed voice: from a backup of the key, or with a code from the service.

import { app, metadata, post, selectName } from "./app.js";
import { Problem } from "./problems.js";
import { links, navigate } from "./router.js";
import { announce, download, show } from "./view.js";

/** A file under a passphrase, which the Python wallet also reads. */
export function backUp() {
  const save = async (form) => {
    if (form.get("passphrase") !== form.get("again")) throw new Problem("The two passphrases differ. Type them again.");
    announce("Encrypting your backup…", { working: true });
    download("voxseal-key.backup", await app.wallet.backUp(form.get("passphrase")));
    await metadata({ backedUp: true });
    await navigate("home");
    announce("Your backup is in your downloads. Keep a copy away from this device.");
  };
  show("backup", {}, { save, ...links("home") });
}

export function restore() {
  const open = async (form) => {
    announce("Opening your backup…", { working: true });
    const before = await app.wallet.names();
    await app.wallet.restore(form.get("file"), form.get("passphrase"));
    const names = await app.wallet.names();
    if (!names.length) throw new Problem("This backup has no enrollment with this service. Choose another file.");
    await selectName(names.find((name) => !before.includes(name)) ?? app.name);
    await metadata({ backedUp: true });
    await navigate("home");
    announce("Your key is restored.");
  };
  show("restore", {}, { open, ...links("home") });
}

/** The service's code ties a new enrollment to the old account. */
export function recover() {
  const submit = async (form) => {
    const code = form.get("code");
    await post("recovery", { code });
    if (app.name === null || !(await metadata()).recovery) return navigate("enroll", code);
    await metadata({ recovery: code }); // The new enrollment is made already, and its first code ran out.
    await navigate("signIn");
  };
  show("recover", {}, { submit, ...links("home") });
}
