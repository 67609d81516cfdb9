"""Opening values of degree 2t from keepers' points, some of which may be wrong or absent.

A value opens only where n-t points lie on one polynomial. At least 2t+1 of those are honest and fix it, so it
is never wrong. Committees are small enough to try every subset.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxseal_node.mpc.sharing import ABSENT, ELEMENT, MAX_SCORE, PRIME, Elements, reduced

Rows = Mapping[int, Elements]
"""Each keeper's points, by its index. All have one length."""


def interpolate(basis: Rows, indices: Sequence[int]) -> Elements:
    """A row for each of these indices, on the polynomials through the basis. Index -1 has the values."""
    rows = np.array(list(basis.values()))
    weights, inverse = _weights(tuple(basis), tuple(indices))
    sums = reduced(np.einsum("ij,jk", weights, rows))
    points = (sums if inverse == 1 else reduced(sums * inverse)).astype(ELEMENT)
    points[:, rows.max(axis=0) >= PRIME] = ABSENT
    return points


def decode(rows: Rows, *, degree: int, needed: int) -> Elements:
    """Each value where `needed` points agree, and ABSENT elsewhere."""
    values = np.full(len(next(iter(rows.values()))), ABSENT, ELEMENT)
    pending: NDArray[np.intp] | slice = slice(None)
    for subset in combinations(rows, needed):
        values[pending] = _fit({keeper: rows[keeper][pending] for keeper in subset}, degree)
        pending = np.flatnonzero(values == ABSENT)
        if not pending.size:
            break
    return values


def agree(rows: Rows, degree: int) -> bool:
    """Whether any 2t+1 of these rows give the rest by `interpolate`."""
    unopened = _fit(rows, degree) == ABSENT
    return not unopened.any() or all((row[unopened] == ABSENT).all() for row in rows.values())


def _fit(rows: Rows, degree: int) -> Elements:
    keepers = list(rows)
    basis, others = keepers[: 2 * degree + 1], keepers[2 * degree + 1 :]
    values, *expected = interpolate({keeper: rows[keeper] for keeper in basis}, [-1, *others])
    for keeper, row in zip(others, expected, strict=True):
        values[rows[keeper] != row] = ABSENT
    return np.asarray(values)


@lru_cache(maxsize=4096)  # The verifier chooses the subsets.
def _weights(basis: tuple[int, ...], indices: tuple[int, ...]) -> tuple[NDArray[Any], int]:
    """Lagrange's, and a factor for their sums. A small committee's are small fractions, whose sums fit 32 bits."""
    weights = [math.prod(Fraction(at - j, i - j) for j in basis if j != i) for at in indices for i in basis]
    denominator = math.lcm(*(weight.denominator for weight in weights))
    numerators = [_centred(int(weight * denominator)) for weight in weights]
    dtype = np.int32 if sum(map(abs, numerators)) <= MAX_SCORE else np.int64
    matrix = np.array(numerators, dtype).reshape(len(indices), len(basis))
    return matrix, _centred(pow(denominator, -1, PRIME))


def _centred(value: int) -> int:
    return (value + MAX_SCORE) % PRIME - MAX_SCORE
