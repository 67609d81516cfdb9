"""Comparing shared scores with public thresholds, without opening a score.

Keepers share a random 16-bit mask, bit by bit, and open score + mask. The score reaches its threshold exactly
when the mask lies in an interval that is now public, so they compare the mask's bits with both of its ends.
That takes four openings, of 17, 9, 14 and 6 values for each score.

Sixteen bits overshoot the prime by 15, so a mask is 2**-12 from uniform.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxseal_node.mpc.party import Circuit, Party
from voxseal_node.mpc.sharing import ABSENT, MAX_SCORE, PRIME, Elements, Integers, reduced

BITS = 16
WIDEST_OPENING = BITS + 1
"""Values for each score."""

_HALF = pow(2, -1, PRIME)
_PLACES = 1 << np.arange(BITS)
_DIGIT_SHIFTS = np.arange(0, BITS, 2)[:, None]


class Compared(NamedTuple):
    passed: Integers
    """Shares, of degree 2t, of 1 where a score reached its threshold and of 0 elsewhere."""
    scored: NDArray[np.bool_]
    """False where too few keepers agreed on the masked score, which counts as not passing."""


def compare(party: Party, scores: Elements, thresholds: Integers) -> Circuit[Compared]:
    """`scores` are this keeper's points of degree 2t, or ABSENT."""
    bits = yield from random_bits(party, len(scores))

    # The products of the bits in pairs go with the masked score, which saves a round.
    low, high = bits[0::2], bits[1::2]
    masks = party.random(*low.shape)
    opened = yield from party.open(
        np.vstack([scores + _PLACES @ bits, low * high + masks]), absent=np.flatnonzero(scores == ABSENT)
    )
    masked, both, scored = opened[0], opened[1:] - masks, opened[0] != ABSENT

    # The mask, modulo the prime, must be one of the `width` values from `start` on, which may wrap around.
    start = reduced(masked - MAX_SCORE)
    width = np.where(scored, np.clip(MAX_SCORE + 1 - thresholds, 0, PRIME), 0)
    wraps, end = np.divmod(start + width, PRIME)
    below_start, below_end = yield from _crossings(
        party, _digit_table(low, high, both), np.array([start, end])
    )
    return Compared(reduced(below_end - below_start + wraps), scored)


def random_bits(party: Party, count: int) -> Circuit[Integers]:
    """A row for each bit. A random value divided by the smaller root of its square is 1 or -1."""
    values = party.random(BITS + 1, count)
    squares = yield from party.open(values * values)
    # Zero has no sign, so the last value stands in for the first zero. Any further one gives a bit of 0.
    columns = np.flatnonzero((squares[:BITS] == 0).any(axis=0))
    rows = squares[:BITS, columns].argmin(axis=0)
    values[rows, columns], squares[rows, columns] = values[BITS, columns], squares[BITS, columns]
    signs = values[:BITS] * _inverse_roots()[squares[:BITS]]
    return reduced((signs + (squares[:BITS] != 0)) * _HALF)


def _digit_table(low: Integers, high: Integers, both: Integers) -> Integers:
    """For k from 0 to 4, shares of whether each base-4 digit of each mask is below k."""
    zero = np.zeros_like(low)
    return np.array([zero, 1 - low - high + both, 1 - high, 1 - both, zero + 1])


def _crossings(party: Party, table: Integers, ends: Integers) -> Circuit[Integers]:
    """For each end c, shares of [mask < c] + [mask < c + p]. The second is 1 unless c is below the overshoot."""
    bounds, owners = ends.ravel(), np.tile(np.arange(ends.shape[1]), len(ends))
    small = np.flatnonzero(bounds + PRIME < 2**BITS)
    below = yield from _below(
        party, table, np.r_[bounds, bounds[small] + PRIME], np.r_[owners, owners[small]]
    )
    crossings = below[: len(bounds)] + 1
    crossings[small] += below[len(bounds) :] - 1
    return crossings.reshape(ends.shape)


def _below(party: Party, table: Integers, bounds: Integers, owners: Integers) -> Circuit[Integers]:
    """Shares, of degree 2t, of whether each owner's mask is below its bound. Each round halves the digits."""
    _, digits, masks = table.shape
    at = (bounds >> _DIGIT_SHIFTS & 3) * (digits * masks) + np.arange(digits)[:, None] * masks + owners
    less = table.take(at)
    equal = table.take(at[1:] + digits * masks) - less[1:]  # Nothing depends on the lowest digit's.
    while True:
        less, equal = less[1::2] + equal[0::2] * less[0::2], equal[2::2] * equal[1::2]
        if len(less) == 1:
            return np.asarray(less[0])
        both = yield from party.reduce_degree(np.concatenate([less, equal]))
        less, equal = both[: len(less)], both[len(less) :]


@cache
def _inverse_roots() -> Integers:
    """By the square. Zero has 0."""
    roots = np.arange(1, MAX_SCORE + 1)
    inverses = np.ones_like(roots)
    for bit in f"{PRIME - 2:b}":
        inverses = reduced(inverses * inverses * (roots if bit == "1" else 1))
    table = np.zeros(PRIME, np.int64)
    table[reduced(roots * roots)] = inverses
    return table
