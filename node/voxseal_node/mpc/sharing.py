"""Vectors as Shamir shares in GF(65521).

Keeper number i (from 0) holds each polynomial's value at x = i + 1. The inner product of two degree-t
sharings is a degree-2t sharing of the score. Nothing in this package turns shares back into a vector or a score.
"""

import math
import os
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

PRIME = 65_521
MAX_SCORE = PRIME // 2
MAX_DIMENSION = 512
ABSENT = 0xFFFF
"""Not in the field: a keeper's point on a score, where it does not hold the share or may no longer use it."""

Integers = NDArray[np.int64]
Signed = TypeVar("Signed", bound=np.signedinteger)
Elements = NDArray[np.uint16]
ELEMENT = np.dtype("<u2")


def reduced(values: NDArray[Signed]) -> NDArray[Signed]:
    """Modulo the prime. NumPy vectorises division by a constant, but not the remainder."""
    remainders: NDArray[Any] = values // PRIME
    remainders *= -PRIME
    remainders += values
    return remainders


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


def inner_product(template_share: bytes, probe_share: Integers) -> Elements:
    """One keeper's point on the score, as an array of one."""
    template = np.frombuffer(template_share, ELEMENT).astype(np.int64)
    return np.array([template @ probe_share % PRIME], ELEMENT)


def deal(secret: Integers, degree: int, keepers: int) -> Elements:
    # Reducing 64 random bits leaves a bias below 2**-48.
    noise = np.frombuffer(os.urandom(8 * degree * secret.size), np.uint64) % PRIME
    coefficients = np.vstack([secret, noise.astype(np.int64).reshape(degree, -1)])
    powers = np.arange(1, keepers + 1)[:, None] ** np.arange(degree + 1)
    shares: Elements = (powers @ coefficients % PRIME).astype(ELEMENT)
    return shares
