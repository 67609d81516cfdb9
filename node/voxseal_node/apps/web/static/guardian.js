// Acting as someone's guardian: revoking, approving a new consent and erasing, and nothing more.

import { app } from "./app.js";
import { referenceOf } from "./client/voxseal.js";
import { ethereumProvider } from "./ethereum.js";
import { explain, Problem } from "./problems.js";
import { link, links } from "./router.js";
import { announce, formatList, show } from "./view.js";

const LABEL = "guardian";

export async function actAsGuardian() {
  const find = async (form) => {
    const label = form.has("ethereum") ? null : LABEL;
    if (label === null) app.wallet.provider = ethereumProvider();
    announce("Finding their voice…", { working: true, harmless: true });
    await showWard(label, form.get("reference"));
  };
  const values = { address: await app.wallet.guardianAddress(LABEL), hasWallet: ethereumProvider() };
  show("guardian", values, { find, ...links("backUp", "home") });
}

/** `given` is any id or reference that the voice has had. */
async function showWard(label, given) {
  const ward = await app.wallet.ward(label, given);
  const { enrollment, reference, status, unrelayed, held, unguarded } = ward;
  const { service, verifier } = app.context;
  const reopen = () => showWard(label, given);

  /** `work` resolves to a sentence that says what it did. */
  const act = (work) => async () => {
    announce("Recording your choice…", { working: true });
    const done = await work();
    await reopen().catch((error) => {
      throw new Problem(`${done} But this page could not be shown again. ${explain(error)}`);
    });
    announce(done);
  };
  const revoke = act(async () => {
    await app.wallet.revokeAsGuardian(label, given, { service: verifier });
    return `Their consent is revoked. ${service} cannot check their voice until you or it approve a new one.`;
  });
  const approve = act(async () => {
    if (!(await app.wallet.approveAsGuardian(label, given, { service: verifier })))
      return "There was nothing to approve: they do not need your approval to grant their consent.";
    const after = await app.wallet.ward(label, given);
    if (!after.keepersAnswered)
      return "You have approved, but too few keepers answered to tell whether another guardian must approve too.";
    return after.held.includes(service)
      ? `You have approved, but another guardian also revoked it. They or ${service} must approve too.`
      : "Approved. They can now grant their consent again, on their own page.";
  });
  const erase = act(async () =>
    (await app.wallet.eraseAsGuardian(label, given)) ? "Their voice is erased." : "Their voice was erased already.",
  );
  const askToErase = () => show("erase", { theirs: true }, { erase, cancel: reopen });

  const values = {
    reference,
    [status]: true,
    unconfirmed: !ward.keepersAnswered,
    unrelayed,
    held: status === "live" && held.includes(service),
    canRevoke: status === "live" && !unguarded.includes(enrollment),
    canErase: status !== "erased" && !unguarded.includes(enrollment),
    unguarded: formatList(unguarded.map(referenceOf)),
  };
  show("ward", values, { revoke, approve, erase: askToErase, finishErasing: erase, back: link("guardian") });
}
