// The key's backup: a file under a passphrase, which the command line also reads.

import { app, notes, use } from "./app.js";
import { home } from "./home.js";
import { announce, download, show } from "./view.js";

export function backUp() {
  const save = async (form) => {
    if (form.get("passphrase") !== form.get("again")) throw new Error("The two passphrases differ. Type them again.");
    announce("Encrypting your backup…", { working: true });
    download("voxseal-key.backup", await app.wallet.backUp(form.get("passphrase")));
    await notes({ backedUp: true });
    await home();
    announce("Your backup is in your downloads. Keep a copy away from this device.");
  };
  show("backup", {}, { save, home });
}

export function restore() {
  const open = async (form) => {
    announce("Opening your backup…", { working: true });
    const before = await app.wallet.names();
    await app.wallet.restore(form.get("file"), form.get("passphrase"));
    const names = await app.wallet.names();
    if (!names.length) throw new Error("This backup has no enrollment with this service. Choose another file.");
    await use(names.find((name) => !before.includes(name)) ?? app.name);
    await notes({ backedUp: true });
    await home();
    announce("Your key is restored.");
  };
  show("restore", {}, { open, home });
}
