// Guardians, who may revoke and erase for someone else, and nothing more.

import { app } from "./app.js";
import { ethereumProvider } from "./ethereum.js";
import { links, navigate } from "./router.js";
import { announce, show } from "./view.js";

const LABEL = "guardian";

export async function nameGuardian() {
  const appoint = async (address) => {
    announce("Recording your choice…", { working: true });
    await app.wallet.appointGuardian(app.name, address);
    await navigate("account");
    announce(address ? "Your guardian is named. Give them your enrollment number." : "Your guardian is dismissed.");
  };
  const { guardian, id } = await app.wallet.enrollment(app.name);
  const actions = {
    submit: (form) => appoint(form.get("address").trim()),
    dismiss: () => appoint(null),
    ...links("account"),
  };
  show("name-guardian", { guardian, enrollment: id }, actions);
}

export async function actAsGuardian() {
  const submit = async (form) => {
    const [enrollment, label] = [form.get("enrollment").trim(), form.has("ethereum") ? null : LABEL];
    if (label === null) app.wallet.provider = ethereumProvider();
    const revoke = async () => {
      await app.wallet.revokeAsGuardian(label, enrollment, { service: app.context.verifier });
      announce("Their consent is revoked. This service can no longer check their voice.");
    };
    const erase = async () => {
      await app.wallet.eraseAsGuardian(label, enrollment);
      await actAsGuardian();
      announce("Their voice is erased.");
    };
    await (form.get("what") === "erase" ? show("erase", { theirs: true }, { erase, cancel: actAsGuardian }) : revoke());
  };
  const values = { address: await app.wallet.guardianAddress(LABEL), hasWallet: ethereumProvider() };
  show("guardian", values, { submit, ...links("backUp", "home") });
}
