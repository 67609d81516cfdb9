/** Merging keepers' testimony into one history, and comparing each keeper with the rest. */
import { InputError } from "../errors.ts";
import { Ledger } from "../ledger.ts";
import { domainOf, url } from "../network.ts";
import { factorNames } from "../protocol/consent.ts";
import { committeeIn, isSearch } from "../protocol/searches.ts";
import type { Domain } from "../protocol/signing.ts";
import type { Receipt } from "../protocol/structs.ts";
import { OUTCOMES, type Outcome } from "../protocol/verdict.ts";
import { NOTHING, parse, type Hex } from "../protocol/wire.ts";
import { EvidenceFile, type Evidence, type Inquiry } from "./evidence.ts";
import { CLOCK_SLACK, examine, type Testimony } from "./testimony.ts";

/** One check or search, as the keepers agree on it. */
export interface LoggedAttempt {
  /** Seconds since 1970. */
  time: number;
  enrollment: Hex;
  verifier: Hex;
  attempt: Hex;
  action: Hex;
  /** What was checked, or only "search". */
  factors: string[];
  /** A search is "identified" if it found this holder, and "searched" if it found someone else or nobody. */
  outcome: Outcome | "identified";
  /** How many report this outcome. */
  keepers: number;
  /**
   * Proved: under the anchored heads of more keepers than may be lying. Pending: signed by that many, and not
   * yet anchored. Unconfirmed: reported by fewer.
   */
  proof: "proved" | "pending" | "unconfirmed";
}

export interface Finding {
  keeper: Hex;
  problem: string;
}

export interface Report {
  /** Oldest first. */
  receipts: LoggedAttempt[];
  /** Misbehaviour that the evidence shows. */
  faults: Finding[];
  notes: Finding[];
  /** Whether enough keepers answered that every scored attempt must be listed. */
  complete: boolean;
  /** What the keepers signed. As JSON, it is the file that `voxseal receipts check` reads. */
  evidence: Evidence;
}

/** An attempt this recent may have reached some keepers after they answered the audit. */
const IN_FLIGHT_SECONDS = 5;
const UNANCHORED_RESTORE = "claims a restore that is not on chain yet, so its receipts cannot be checked";

const isDecided = ({ outcome }: Receipt) => !["unfinished", "aborted"].includes(OUTCOMES[outcome]!);
/** Honest keepers may differ on whom a search found, as a verifier chooses which scans each one sees. */
const actionOf = (receipt: Receipt) => (isSearch(receipt) ? NOTHING : receipt.action);
const agree = (one: Receipt, other: Receipt) =>
  actionOf(one) === actionOf(other) &&
  (["check", "verifier", "factors", "outcome"] as const).every((field) => one[field] === other[field]);

/**
 * Check a holder's exported receipts with nothing but an Ethereum node. Anyone can deploy contracts, so compare
 * `evidence.contracts` with the network that you trust.
 */
export async function checkReceipts(exported: unknown, rpc: string): Promise<Report> {
  const evidence = parse(EvidenceFile, exported, "the receipts file");
  if (evidence.inquiries.some(({ read }) => read.enrollment === NOTHING)) {
    throw new InputError("these are a verifier's receipts; check them with `voxseal receipts check`");
  }
  return check(
    evidence,
    new Ledger(parse(url, rpc, "the Ethereum node's address"), evidence.chain_id, evidence.contracts),
  );
}

export async function check(evidence: Evidence, ledger: Ledger): Promise<Report> {
  if (!(await ledger.belongsTogether())) {
    throw new InputError("the receipts name contracts that do not belong together; export them again");
  }
  const audits = [];
  for (const inquiry of evidence.inquiries) audits.push(await audit(inquiry, ledger, domainOf(evidence)));
  const distinct = (findings: Finding[]) => [...new Map(findings.map((f) => [f.keeper + f.problem, f])).values()];
  return {
    receipts: audits.flatMap((one) => one.receipts).sort((one, other) => one.time - other.time),
    faults: distinct(audits.flatMap((one) => one.faults)),
    notes: distinct(audits.flatMap((one) => one.notes)),
    complete: audits.every((one) => one.complete),
    evidence,
  };
}

async function audit({ read, pages }: Inquiry, ledger: Ledger, domain: Domain): Promise<Omit<Report, "evidence">> {
  const { committee } = await ledger.enrollment(read.enrollment);
  const { degree, keepers } = await ledger.committee(committee);
  const answered = keepers.filter((keeper) => keeper in pages);
  const heard = await Promise.all(answered.map((keeper) => examine(keeper, pages[keeper]!, read, ledger, domain)));
  const faults = heard.flatMap(({ keeper, faults }) => faults.map((problem) => ({ keeper, problem })));
  const notes = [
    ...keepers.filter((keeper) => !(keeper in pages)).map((keeper) => ({ keeper, problem: "did not answer" })),
    ...heard
      .filter(({ restored }) => restored)
      .map(({ keeper, checkable }) => ({ keeper, problem: checkable ? "declared a restore" : UNANCHORED_RESTORE })),
    ...heard
      .filter(({ anchored }) => heard.filter((other) => (other.anchored[2] ?? 0) > (anchored[0] ?? 0)).length > degree)
      .map(({ keeper }) => ({ keeper, problem: "has stopped anchoring its log" })),
  ];

  const testimonyOf = (copy: Receipt) => heard[answered.indexOf(copy.keeper)]!;

  /** A verifier can send keepers different Checks, so only receipts for the same Check are compared. */
  function problemOf(testimony: Testimony, best: Receipt, copies: Receipt[]): string | false {
    const { keeper, time, restored } = testimony;
    const own = copies.find((copy) => copy.keeper === keeper);
    if (own?.check === best.check) {
      return (
        !agree(isDecided(own) && isDecided(best) ? own : { ...own, outcome: best.outcome }, best) &&
        `altered: its receipt for attempt ${best.attempt} differs from the other keepers'`
      );
    }
    // One that lost a member's fragment still scans the gallery, and cannot know that they may read of it.
    if (isSearch(best) && !testimony.receipts.size) return false;
    // A keeper answers only after logging, so others having seen its answer shows that it once had this.
    const witnesses = copies.filter(
      (seen) =>
        seen.check === best.check &&
        (seen.answered >> keepers.indexOf(keeper)) & 1 &&
        seen.time <= Math.min(testimonyOf(seen).time, time) - IN_FLIGHT_SECONDS &&
        seen.time > Math.max(read.since, restored) + CLOCK_SLACK,
    );
    return witnesses.length > degree && `dropped: it answered attempt ${best.attempt}, and has no receipt for it`;
  }

  function merge(copies: Receipt[]): LoggedAttempt {
    // What liars could not have made up comes first. Then a decision outranks an abort, which only says that the
    // keeper never saw the second round.
    const rank = (one: Receipt) => {
      const count = copies.filter((copy) => agree(copy, one)).length;
      return (2 * Number(count > degree) + Number(isDecided(one))) * keepers.length + count;
    };
    const best = copies.reduce((one, other) => (rank(other) > rank(one) ? other : one));
    const agreeing = copies.filter((copy) => agree(copy, best));
    const confirmed = agreeing.length > degree;
    for (const testimony of confirmed ? heard : []) {
      const problem = problemOf(testimony, best, copies);
      if (problem) faults.push({ keeper: testimony.keeper, problem });
    }
    const proved = agreeing.filter((copy) => testimonyOf(copy).proved.has(best.attempt));
    const found = copies.filter((copy) => testimonyOf(copy).found.has(best.attempt));
    // A verifier learns the match from any one keeper, and need not ask the others.
    for (const { keeper } of found.length > degree ? [] : found) {
      notes.push({ keeper, problem: `alone reports that search ${best.attempt} found this voice` });
    }
    const times = agreeing.map((copy) => copy.time).sort((one, other) => one - other);
    return {
      time: times[times.length >> 1]!,
      enrollment: read.enrollment,
      verifier: best.verifier,
      attempt: best.attempt,
      action: actionOf(best),
      factors: isSearch(best) ? ["search"] : factorNames(best.factors),
      outcome: isSearch(best) && found.length > degree ? "identified" : OUTCOMES[best.outcome]!,
      keepers: agreeing.length,
      proof: proved.length > degree ? "proved" : confirmed ? "pending" : "unconfirmed",
    };
  }

  const attempts = new Map<Hex, Receipt[]>();
  for (const receipt of heard.flatMap((testimony) => [...testimony.receipts.values()])) {
    if ((committeeIn(receipt.enrollment) ?? committee) !== committee) continue;
    const key: Hex = `${receipt.enrollment}${receipt.attempt}`;
    attempts.set(key, [...(attempts.get(key) ?? []), receipt]);
  }
  const latest = (copies: Receipt[]) => Math.max(...copies.map((copy) => copy.number));
  const receipts = [...attempts.values()].sort((one, other) => latest(one) - latest(other)).map(merge);
  // A scored attempt is logged by all but t keepers, t of whom may lie. Any 2t+1 include an honest one.
  return { receipts, faults, notes, complete: heard.filter(({ checkable }) => checkable).length > 2 * degree };
}
