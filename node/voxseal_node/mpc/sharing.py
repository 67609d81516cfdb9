"""Templates and probes as Shamir shares in GF(65521), and their inner product without reassembly.

Keeper number i (from 0) holds each polynomial's value at x = i + 1. The inner product of two degree-t
sharings is a degree-2t sharing of the score. Adding a random degree-2t sharing of zero hides everything
about that polynomial except the score. Nothing here turns shares back into a vector.
"""

import math
import os
from collections.abc import Mapping
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

PRIME = 65_521
MAX_SCORE = PRIME // 2
MAX_DIMENSION = 512

Integers = NDArray[np.int64]
ELEMENT = np.dtype("<u2")


def scale(dimension: int) -> int:
    """The largest factor at which no two vectors of length at most 1 can wrap around the field.

    Rounding lengthens a vector by at most sqrt(dimension) / 2, and by Cauchy-Schwarz no inner product
    exceeds the larger squared length.
    """
    return math.floor(math.sqrt(MAX_SCORE) - math.sqrt(dimension) / 2)


def round_vector(vector: ArrayLike) -> Integers:
    values = np.asarray(vector, dtype=np.float64)
    scaled = np.rint(values * scale(values.size))
    if not scaled @ scaled <= MAX_SCORE:  # Written this way round to refuse NaN too.
        raise ValueError("a vector longer than 1 could wrap around the field")
    return scaled.astype(np.int64)


def round_threshold(threshold: float, dimension: int) -> int:
    return math.ceil(threshold * scale(dimension) ** 2)


def share_template(template: ArrayLike, *, degree: int, keepers: int) -> list[bytes]:
    return [row.tobytes() for row in deal(round_vector(template), degree, keepers)]


def share_probe(probe: ArrayLike, *, degree: int, keepers: int) -> list[bytes]:
    """Each keeper's share of the probe, followed by its share of zero."""
    zero = deal(np.zeros(1, dtype=np.int64), 2 * degree, keepers)
    return [row.tobytes() for row in np.hstack([deal(round_vector(probe), degree, keepers), zero])]


def score_point(template_share: bytes, probe_share: bytes) -> int:
    """One keeper's point on the score's polynomial. Raises ValueError if the lengths disagree."""
    template = np.frombuffer(template_share, ELEMENT).astype(np.int64)
    probe = np.frombuffer(probe_share, ELEMENT).astype(np.int64)
    return int(template @ probe[:-1] + probe[-1]) % PRIME


def open_score(points: Mapping[int, int], *, degree: int) -> int | None:
    """The score, if at least 3t+1 keepers' points lie on one polynomial of degree 2t.

    With at most t liars, 2t+1 of those points are honest and fix the polynomial, so the answer is never
    wrong. Committees are small enough to try every subset.
    """
    for basis in combinations(sorted(points), 2 * degree + 1):
        values = [points[keeper] for keeper in basis]
        agreeing = sum(_interpolate(basis, values, keeper + 1) == point for keeper, point in points.items())
        if agreeing > 3 * degree:
            score = _interpolate(basis, values, 0)
            return score - PRIME if score > MAX_SCORE else score
    return None


def deal(secret: Integers, degree: int, keepers: int) -> NDArray[np.uint16]:
    # Reducing 64 random bits leaves a bias below 2**-48.
    noise = np.frombuffer(os.urandom(8 * degree * secret.size), np.uint64) % PRIME
    coefficients = np.vstack([secret, noise.astype(np.int64).reshape(degree, -1)])
    powers = np.arange(1, keepers + 1)[:, None] ** np.arange(degree + 1)
    shares: NDArray[np.uint16] = (powers @ coefficients % PRIME).astype(ELEMENT)
    return shares


def _interpolate(basis: tuple[int, ...], values: list[int], x: int) -> int:
    return sum(weight * value for weight, value in zip(weights(basis, x), values, strict=True)) % PRIME


@cache
def weights(basis: tuple[int, ...], x: int) -> tuple[int, ...]:
    """Lagrange's weights for evaluating at `x`."""
    return tuple(
        math.prod((x - j - 1) * pow(i - j, -1, PRIME) for j in basis if j != i) % PRIME for i in basis
    )
