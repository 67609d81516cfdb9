// Who checked this voice and when. The client proves each receipt against the chain, here in the browser.

import { app } from "./app.js";
import { announce, download, listed, moment, render } from "./view.js";

const PAGE = 10;
const OUTCOMES = {
  accepted: "Accepted",
  rejected: "Refused: the voice did not match",
  "wrong phrase": "Refused: wrong digits",
  replay: "Refused: a replayed recording",
  unfinished: "Not finished",
  aborted: "Not finished",
};
const PROOFS = { proved: "Proved", pending: "Proof pending", unconfirmed: "Not confirmed" };

export async function showReceipts(place) {
  let report, problem;
  const load = async () => {
    [report, problem] = await app.wallet.audit(app.name).then(
      (found) => [found, null],
      (error) => [null, error.message],
    );
  };

  function draw(count) {
    const all = (report?.receipts ?? []).toReversed();
    const receipts = all.slice(0, count).map((receipt) => ({
      who: app.network.verifiers.find(({ address }) => address === receipt.verifier)?.name ?? receipt.verifier,
      when: moment(receipt.time),
      outcome: OUTCOMES[receipt.outcome],
      factors: listed(receipt.factors),
      proof: PROOFS[receipt.proof],
      proved: receipt.proof === "proved",
    }));
    const faults = report?.faults.map((fault) => `Keeper ${fault.keeper}: ${fault.problem}`) ?? [];
    const warnings = [problem, ...faults, ...(report?.notes ?? [])].filter(Boolean).map((text) => ({ text }));
    const redraw = (count) => {
      draw(count);
      place.closest(".card").querySelector("h2").focus();
    };
    const actions = {
      more: () => redraw(Infinity),
      save: () => download("voxseal-receipts.json", JSON.stringify(report.evidence)),
      async refresh() {
        await load();
        redraw(count);
        announce("Your receipts are up to date.");
      },
    };
    const values = { receipts, warnings, some: all.length, none: report && !all.length, hasMore: all.length > count };
    place.replaceChildren(render("receipts", values, actions));
  }

  await load();
  draw(PAGE);
}
