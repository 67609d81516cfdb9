"""The arithmetic of a search: one probe against a whole gallery of shares, with a score for each.

Every score needs its own sharing of zero, as in `sharing`. Dealing a million of those would cost more than the
search, so the verifier deals seeds and keepers expand them (pseudorandom zero-sharing, after Cramer, Damgard
and Ishai, 2005). Each set of t keepers lacks one seed, whose polynomials are zero at 0 and at that set.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import ArrayLike, NDArray

from voxseal_node.mpc import sharing
from voxseal_node.mpc.sharing import ELEMENT, MAX_SCORE, PRIME

ABSENT = 0xFFFF
"""Not in the field: a keeper's point for a member whose share it does not hold, or may no longer use."""
UNDECODED = -PRIME
"""Below every score."""
FALSE_IDENTIFICATION_RATE = 0.01
"""How often a search for a stranger may name somebody."""
MEASURED_MEMBERS = 49
"""The largest gallery of real speakers on which that rate has been measured."""

Points = NDArray[np.uint16]
_SEED = 32
_FALSE_ACCEPT_RATE = 0.001
"""Of a default threshold."""


class SearchShare(NamedTuple):
    probe: bytes
    seeds: dict[tuple[int, ...], bytes]
    """By the keepers who lack each."""

    @classmethod
    def read(cls, share: bytes, index: int, *, degree: int, keepers: int) -> Self:
        """Raises ValueError if it is not what `share_search` makes."""
        lacking = [group for group in combinations(range(keepers), degree) if index not in group]
        end = len(share) - _SEED * len(lacking)
        if end % 2 or not 0 < end // 2 <= sharing.MAX_DIMENSION:
            raise ValueError("not a share of a probe")
        starts = range(end, len(share), _SEED)
        return cls(
            share[:end], {group: share[at : at + _SEED] for group, at in zip(lacking, starts, strict=True)}
        )


def share_search(probe: ArrayLike, *, degree: int, keepers: int) -> list[bytes]:
    """Each keeper's share of the probe, followed by its seeds."""
    seeds = {group: os.urandom(_SEED) for group in combinations(range(keepers), degree)}
    return [
        share + b"".join(seed for group, seed in seeds.items() if index not in group)
        for index, share in enumerate(sharing.share_template(probe, degree=degree, keepers=keepers))
    ]


def masked(products: Points, share: SearchShare, index: int) -> Points:
    """This keeper's inner products, each with its share of a fresh zero added."""

    def terms() -> Iterator[tuple[int, NDArray[Any]]]:
        yield 1, products
        for lacking, seed in share.seeds.items():
            stream = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor()
            vanishing = math.prod(index - keeper for keeper in lacking)
            for power in range(1, len(lacking) + 1):
                # Reducing 32 random bits leaves a bias below 2**-24.
                noise = np.frombuffer(stream.update(bytes(4 * len(products))), "<u4")
                yield vanishing * (index + 1) ** power, noise

    return _combine(terms(), len(products))


def open_scores(points: Mapping[int, Points], *, degree: int) -> NDArray[np.int32]:
    """Each member's score where 3t+1 keepers' points lie on one polynomial of degree 2t, or else UNDECODED."""
    scores = np.full(max(map(len, points.values())), UNDECODED, np.int32)
    pending: NDArray[np.intp] | slice = slice(None)
    for group in combinations(sorted(points), 3 * degree + 1):
        rows = {keeper: points[keeper][pending] for keeper in group}
        basis, checks = group[: 2 * degree + 1], group[2 * degree + 1 :]
        agree = np.logical_and.reduce(
            [rows[keeper] < PRIME for keeper in basis]
            + [_interpolate(basis, rows, keeper + 1) == rows[keeper] for keeper in checks]
        )
        opened = _interpolate(basis, rows, 0).astype(np.int32)
        scores[pending] = np.where(agree, opened - PRIME * (opened > MAX_SCORE), UNDECODED)
        if agree.all():
            break
        pending = np.flatnonzero(scores == UNDECODED)
    return scores


def search_threshold(threshold: float, members: int) -> float:
    """The threshold at which this many strangers, together, match at FALSE_IDENTIFICATION_RATE.

    It takes a stranger's score to be normal around zero, with the tail that the 1:1 threshold was set for.
    """
    each = min(_FALSE_ACCEPT_RATE, FALSE_IDENTIFICATION_RATE / members)
    return threshold * (NormalDist().inv_cdf(each) / NormalDist().inv_cdf(_FALSE_ACCEPT_RATE))


def _interpolate(basis: tuple[int, ...], rows: Mapping[int, Points], x: int) -> Points:
    values = [rows[keeper] for keeper in basis]
    return _combine(zip(sharing.weights(basis, x), values, strict=True), len(values[0]))


def _combine(terms: Iterable[tuple[int, NDArray[Any]]], count: int) -> Points:
    total = np.zeros(count, np.uint64)
    for weight, row in terms:
        total += row * np.uint64(weight % PRIME)
    total -= total // PRIME * PRIME  # NumPy vectorises division by a constant, but not the remainder.
    return total.astype(ELEMENT)
