// Which services may check a voice or search for it, and the changes that a person can make to that.

import { app } from "./app.js";
import { change, stayingSignedIn } from "./change.js";
import { Problem } from "./problems.js";
import { link } from "./router.js";
import { formatList, show } from "./view.js";

const STATUSES = { live: "Allowed", revoked: "Revoked", expired: "Expired", erased: "Ended" };

/** The values of one row of the list. */
export function describeConsent(consent, enrollment) {
  const allowed = consent.status === "live";
  const held = consent.held && enrollment.status === "live";
  return {
    ...consent,
    allowed,
    held,
    searchable: allowed && consent.identify,
    canAllowSearch: allowed && !consent.identify && consent.verifier === enrollment.witness,
    canGrant: enrollment.status === "live" && !allowed,
    signsOut: allowed && isOwn(consent) && app.context.session,
    status: held ? "Revoked by a guardian" : STATUSES[consent.status],
    needs: formatList(consent.factors),
  };
}

export const consentActions = {
  revoke: (consent) =>
    change(async () => {
      await app.wallet.revoke(app.name, { service: consent.verifier });
      return `${consent.service} can no longer check your voice.`;
    }),

  // Searching is agreed to on a screen of its own, so it does not come back with a consent that had ended.
  grant: ({ service, verifier }) =>
    change(async () => {
      await app.wallet.grant(app.name, { service: verifier, identify: false });
      return `${service} may check your voice again.`;
    }),

  grantOwn: () => consentActions.grant(app.context),

  allowSearch(consent) {
    const allow = () =>
      change(async () => {
        await changeSearching(consent, changeTerms(consent, { identify: true }));
        return `${consent.service} may now search for your voice.`;
      });
    show("searching", { service: consent.service }, { allow, cancel: link("account") });
  },

  stopSearch: (consent) =>
    change(async () => {
      await changeSearching(consent, app.wallet.stopSearching(app.name, { service: consent.verifier }));
      return `${consent.service} can no longer search for your voice.`;
    }),

  addPhrase: () =>
    change(async () => {
      await changeTerms(app.context, { freeSpeech: false });
      return "You will be asked for digits again.";
    }),
};

/** New terms are a new grant, which must not bring back a consent that has ended since the screen was drawn. */
export async function changeTerms({ service, verifier }, terms) {
  const present = (await app.wallet.consents(app.name)).find((consent) => consent.verifier === verifier);
  if (present?.status !== "live") throw new Problem(`Nothing was changed, as your consent for ${service} has ended.`);
  await app.wallet.grant(app.name, { service: verifier, ...terms });
}

const isOwn = ({ verifier }) => verifier === app.context.verifier;
const changeSearching = (consent, grant) => (isOwn(consent) ? stayingSignedIn(grant) : grant);
