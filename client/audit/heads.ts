/** Which of a keeper's anchored heads an audit is checked against. */
import { InputError } from "../errors.ts";
import type { Ledger } from "../ledger.ts";
import type { Hex } from "../protocol/wire.ts";

const RECENT = 64;
const FETCH = 8;

export interface Head {
  epoch: number;
  size: number;
  time: number;
  root: Hex;
}

export interface Heads {
  count: number;
  last: Head | null;
  /** Those that the last must extend, oldest first: the 64 before it, then ever sparser ones back to its epoch's first. */
  earlier: Head[];
}

/** Of the first `count`, so that an old export is checked against the chain as it then was. */
export async function readHeads(ledger: Ledger, keeper: Hex, count: number): Promise<Heads> {
  if (count === 0) return { count, last: null, earlier: [] };
  const pages: Record<number, Promise<Head[]>> = {};
  async function at(position: number): Promise<Head> {
    const start = position - (position % FETCH);
    const head = (await (pages[start] ??= ledger.heads(keeper, start, FETCH)))[position - start];
    if (!head)
      throw new InputError("the receipts refer to a head that this chain does not have; check the node's address");
    return head;
  }

  const last = await at(count - 1);
  let [first, end] = [0, last.epoch ? count - 1 : 0];
  while (first < end) {
    const middle = Math.floor((first + end) / 2);
    if ((await at(middle)).epoch < last.epoch) first = middle + 1;
    else end = middle;
  }
  const positions = [count - 1];
  for (let step = 1; positions[0] !== first; step += step < RECENT ? 1 : step) {
    positions.unshift(Math.max(first, count - 1 - step));
  }
  return { count, last, earlier: await Promise.all(positions.slice(0, -1).map(at)) };
}
