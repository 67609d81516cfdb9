"""A search: the comparison on a whole gallery's scores, a block at a time, with every member's bit left shared.

Its result opens to the position of the only member who passed, and to noise if none or several did.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxseal_node.mpc.comparison import compare
from voxseal_node.mpc.party import Circuit, Party
from voxseal_node.mpc.sharing import Elements, Integers, reduced

FALSE_IDENTIFICATION_RATE = 0.01
"""How often a search for a stranger may name somebody."""
MEASURED_MEMBERS = 49
"""The largest gallery of real speakers on which that rate has been measured."""

_FALSE_ACCEPT_RATE = 0.001
"""Of a default threshold."""
_ZERO_TESTS = 4
"""Noise passes for a position once in p**4, or 2**64, searches."""
RESULT_VALUES = _ZERO_TESTS + 2


class Searched(NamedTuple):
    result: Integers
    """Shares of degree 2t, for `position_in` once they are opened."""
    scored: NDArray[np.bool_]


def search(party: Party, scores: Elements, thresholds: Integers, block: int) -> Circuit[Searched]:
    """`block` must be below the prime, and so must the number of blocks."""
    scored, counts, offset = np.zeros(len(scores), np.bool_), [], 0
    for members in _blocks(len(scores), block):
        passed, scored[members] = yield from compare(party, scores[members], thresholds[members])
        counts.append(passed.sum())
        offset += int(passed @ np.arange(len(passed)))
    shared_counts = yield from party.reduce_degree(np.array(counts))

    # All of these are zero only if exactly one member passed. The total alone could wrap around the field.
    excess = reduced(shared_counts.sum(keepdims=True) - 1)
    if len(counts) > 1:
        excess = np.r_[excess, (yield from party.reduce_degree(shared_counts * (shared_counts - 1)))]
    position = np.array([0] * _ZERO_TESTS + [shared_counts @ np.arange(len(counts)), offset])
    return Searched(reduced(position + party.random(RESULT_VALUES, len(excess)) @ excess), scored)


def position_in(result: Integers, block: int) -> int | None:
    *tests, number, offset = result.tolist()
    return None if any(tests) else number * block + offset


def search_threshold(threshold: float, members: int) -> float:
    """The threshold at which this many strangers, together, match at FALSE_IDENTIFICATION_RATE.

    It takes a stranger's score to be normal around zero, with the tail that the 1:1 threshold was set for.
    """
    each = min(_FALSE_ACCEPT_RATE, FALSE_IDENTIFICATION_RATE / max(members, 1))
    return threshold * (NormalDist().inv_cdf(each) / NormalDist().inv_cdf(_FALSE_ACCEPT_RATE))


def _blocks(members: int, size: int) -> Iterator[slice]:
    """An empty gallery has one empty block."""
    return (slice(start, start + size) for start in range(0, max(members, 1), size))
