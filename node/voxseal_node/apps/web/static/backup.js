// This browser's keys: saving them to a file, restoring them from one, and removing them.

import { app, metadata, openWallet } from "./app.js";
import { choosePerson, leavePerson, tellOtherTabs } from "./person.js";
import { Problem } from "./problems.js";
import { links, navigate } from "./router.js";
import { storage } from "./storage.js";
import { announce, download, formatList, show } from "./view.js";

/** A file under a passphrase, which the Python wallet also reads. */
export function backUp() {
  const save = async (form) => {
    if (form.get("passphrase") !== form.get("again")) throw new Problem("The two passphrases differ. Type them again.");
    announce("Encrypting your backup…", { working: true, harmless: true });
    download("voxseal-key.backup", await app.wallet.backUp(form.get("passphrase")));
    await markBackedUp(await app.wallet.names());
    await navigate("home");
    // A page cannot learn whether a download was saved.
    announce("Your backup is downloading. Check that it arrives, and keep a copy away from this device.");
  };
  show("backup", {}, { save, ...links("home") });
}

export function restore() {
  const open = async (form) => {
    announce("Opening your backup…", { working: true });
    const before = await app.wallet.names();
    await app.wallet.restore(form.get("file"), form.get("passphrase"));
    const added = (await app.wallet.names()).filter((name) => !before.includes(name));
    await markBackedUp(added);
    if (added.length === 1) await choosePerson(added[0]);
    await navigate("home");
    announce(
      added.length
        ? `Your key is restored, for ${formatList(added)}.`
        : "The backup's keys, such as a guardian's, are restored. It has no voice for this service that was not here already.",
    );
  };
  show("restore", {}, { open, ...links("home") });
}

export async function forget() {
  const remove = async () => {
    await storage.clear();
    await openWallet(); // The one in use has the keys in memory.
    tellOtherTabs();
    await navigate("home");
  };
  const confirmed = async () => {
    await leavePerson(remove);
    announce("The keys are removed from this browser, and nobody is signed in.");
  };
  const names = formatList(await app.wallet.names());
  show("forget", { names }, { forget: confirmed, ...links("account", "backUp") });
}

async function markBackedUp(names) {
  for (const name of names) await metadata({ backedUp: true }, name);
}
