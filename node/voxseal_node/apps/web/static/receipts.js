// Who checked or searched for this voice. The client proves each receipt against the chain, here in the browser.

import { app } from "./app.js";
import { explain } from "./problems.js";
import { announce, download, formatDateTime, formatList, render } from "./view.js";

const PAGE = 10;
const OUTCOMES = {
  accepted: "Accepted",
  rejected: "Refused: the voice did not match",
  "wrong phrase": "Refused: wrong digits",
  replay: "Refused: a replayed recording",
  unfinished: "Not finished",
  aborted: "Not finished",
};
const SEARCH_OUTCOMES = { identified: "Search: you were named", searched: "Search: you were not named" };
const PROOFS = { proved: "Proved", pending: "Proof pending", unconfirmed: "Not confirmed" };

/** A busy service's searches for other people would bury the rest, so each run of them is one row. */
function rowsOf(receipts) {
  const rows = [];
  for (const receipt of receipts.toReversed()) {
    const last = rows.at(-1);
    const alike = ["outcome", "verifier", "proof"].every((field) => last?.[field] === receipt[field]);
    if (alike && receipt.outcome === "searched") Object.assign(last, { count: last.count + 1, first: receipt.time });
    else rows.push({ ...receipt, count: 1 });
  }
  return rows;
}

function describeReceipt({ outcome, factors, count, first }) {
  if (!factors.includes("search")) return { outcome: OUTCOMES[outcome], detail: formatList(factors) };
  const recordings = count > 1 ? `${count} recordings, the first on ${formatDateTime(first)}` : "a recording";
  return {
    outcome: SEARCH_OUTCOMES[outcome] ?? "Search: not finished",
    detail: `It asked who was speaking in ${recordings}`,
  };
}

export async function showReceipts(container) {
  let report, problem;
  const load = async () => {
    [report, problem] = await app.wallet.audit(app.name).then(
      (found) => [found, null],
      (error) => [null, explain(error)],
    );
  };

  function draw(count) {
    const all = rowsOf(report?.receipts ?? []);
    const receipts = all.slice(0, count).map((receipt) => ({
      who: app.network.verifiers.find(({ address }) => address === receipt.verifier)?.name ?? receipt.verifier,
      when: formatDateTime(receipt.time),
      ...describeReceipt(receipt),
      proof: PROOFS[receipt.proof],
      proved: receipt.proof === "proved",
    }));
    const findings = report ? [...report.faults, ...report.notes] : [];
    const missing = report?.complete === false && "Too few keepers answered, so this list may leave something out.";
    const warnings = [problem, missing, ...findings.map((found) => `Keeper ${found.keeper}: ${found.problem}`)]
      .filter(Boolean)
      .map((text) => ({ text }));
    const redraw = (count) => {
      draw(count);
      container.closest(".card").querySelector("h2").focus();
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
    container.replaceChildren(render("receipts", values, actions));
  }

  await load();
  draw(PAGE);
}
