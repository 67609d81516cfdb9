"""One keeper's part in a computation on shares, whose only interactive step is to open masked values.

A circuit is a generator that yields each `Opening` and is sent its values. All of its randomness is derived
from a label that hashes the request and everything opened so far. Running it again therefore gives the same
points and tells nobody more, and points made after different openings are masked independently.
"""

import math
from collections.abc import Generator
from hashlib import sha256
from typing import NamedTuple, TypeVar

import numpy as np

from voxseal_errors import UndecodableError
from voxseal_node.mpc.prss import Prss
from voxseal_node.mpc.sharing import ABSENT, ELEMENT, Elements, Integers, reduced

Result = TypeVar("Result")

DISAGREE = "too few keepers gave points that agree"


class Opening(NamedTuple):
    label: bytes
    """Keepers have the same one only if they agree on the request and on every earlier opening."""
    points: Elements


Circuit = Generator[Opening, Elements, Result]


class Party:
    def __init__(self, prss: Prss, label: bytes) -> None:
        """`label` must fix every input: with one mask over two probes, the difference of their scores opens."""
        self._prss = prss
        self._label = label

    def random(self, *shape: int) -> Integers:
        return self._prss.random(self._advance(b"random"), math.prod(shape)).reshape(shape)

    def open(self, shares: Integers, absent: Integers | None = None) -> Circuit[Integers]:
        """The values of shares of degree up to 2t.

        With `absent`, the positions in the first row for which this keeper has no share, any value in that row
        may come back as ABSENT.
        """
        label = self._advance(b"open")
        points = reduced(shares.ravel() + self._prss.zeros(label, shares.size)).astype(ELEMENT)
        if absent is not None:
            points[absent] = ABSENT
        opened = yield Opening(label, points)
        self._advance(b"opened" + opened.tobytes())
        values = opened.astype(np.int64).reshape(shares.shape)
        if (values[0 if absent is None else 1 :] == ABSENT).any():
            raise UndecodableError(DISAGREE)
        return values

    def reduce_degree(self, products: Integers) -> Circuit[Integers]:
        """From 2t to t, so that they can be multiplied again."""
        masks = self.random(*products.shape)
        return reduced((yield from self.open(products + masks)) - masks)

    def _advance(self, event: bytes) -> bytes:
        self._label = sha256(self._label + event).digest()
        return self._label
