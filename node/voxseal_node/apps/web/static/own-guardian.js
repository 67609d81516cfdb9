// A person's own guardian: naming or dismissing one, and what they can do and have done.

import { app } from "./app.js";
import { change } from "./change.js";
import { links } from "./router.js";
import { formatDateTime, show } from "./view.js";

export async function nameGuardian() {
  const appoint = (address) =>
    change(async () => {
      await app.wallet.appointGuardian(app.name, address);
      const { outgoingGuardian: outgoing, reference } = await app.wallet.enrollment(app.name);
      const done = address
        ? `Your guardian is named. Give them your reference, ${reference}.`
        : "Your guardian is dismissed.";
      return outgoing ? `${done} Your former guardian can still act until ${formatDateTime(outgoing.until)}.` : done;
    });
  const { guardian, reference } = await app.wallet.enrollment(app.name);
  const actions = {
    submit: (form) => appoint(form.get("address").trim()),
    dismiss: () => appoint(null),
    ...links("account"),
  };
  show("name-guardian", { guardian, reference }, actions);
}

/** The values that a person's own page shows. */
export function describeGuardians({ guardian, outgoingGuardian, guardianActions }) {
  const acts = guardianActions.toReversed().map(({ action, service, time, guardian: actor }) => ({
    who: actor === guardian ? "Your guardian" : "A former guardian",
    what: action === "erased" ? "erased your voice" : `revoked your consent for ${service}`,
    when: formatDateTime(time),
  }));
  return {
    guardian,
    outgoingUntil: outgoingGuardian && formatDateTime(outgoingGuardian.until),
    guardianActs: acts,
    guardianActed: acts.length,
  };
}
