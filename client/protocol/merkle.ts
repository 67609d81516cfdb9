/** Checking the proofs of RFC 9162, section 2.1. Sizes can pass 32 bits, so nothing here shifts. */
import { concat, sha256 } from "viem";

import type { Hex } from "./wire.ts";

export interface Tree {
  size: number;
  root: Hex;
}

const parent = (left: Hex, right: Hex) => sha256(concat(["0x01", left, right]));

/**
 * Walk from the root towards leaf `index`, until `arrived`. Says for each sibling passed, from the bottom
 * upwards, whether it lies on the right.
 */
function descend(index: number, size: number, arrived: (start: number, end: number) => boolean) {
  const onRight: boolean[] = [];
  let [start, end] = [0, size];
  while (!arrived(start, end)) {
    let width = 1;
    while (2 * width < end - start) width *= 2;
    onRight.unshift(index < start + width);
    if (onRight[0]) end = start + width;
    else start += width;
  }
  return { onRight, start };
}

export function provesInclusion(leaf: Hex, index: number, tree: Tree, proof: Hex[]): boolean {
  if (index >= tree.size) return false;
  const { onRight } = descend(index, tree.size, (start, end) => end - start === 1);
  const root = proof.reduce(
    (node, sibling, step) => (onRight[step] ? parent(node, sibling) : parent(sibling, node)),
    sha256(concat(["0x00", leaf])),
  );
  return proof.length === onRight.length && root === tree.root;
}

export function provesConsistency(old: Tree, tree: Tree, proof: Hex[]): boolean {
  if (old.size === 0 || old.size > tree.size) return false;
  const { onRight, start } = descend(old.size - 1, tree.size, (_, end) => end === old.size);
  // A proof leaves out the node where the walk ends if that is the old root.
  const [first, ...siblings] = start === 0 ? [old.root, ...proof] : proof;
  if (!first || siblings.length !== onRight.length) return false;
  let [before, after] = [first, first];
  siblings.forEach((sibling, step) => {
    if (onRight[step]) after = parent(after, sibling);
    else [before, after] = [parent(sibling, before), parent(sibling, after)];
  });
  return before === old.root && after === tree.root;
}
