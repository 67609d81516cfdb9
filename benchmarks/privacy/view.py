"""What the first of five keepers holds and is shown in one exchange, and what it can work out from that.

It is given every keeper's points in every round, which is all that the verifier has and more than is relayed.
"""

from dataclasses import replace

import numpy as np

from voxseal_node.mpc.comparison import BITS
from voxseal_node.mpc.decoding import interpolate
from voxseal_node.mpc.prss import SECRET, Prss
from voxseal_node.mpc.sharing import ELEMENT, MAX_SCORE, PRIME, Integers
from voxseal_node.protocol import sealing
from voxseal_node.protocol.group_keys import GroupKeys
from voxseal_node.protocol.openings import Points, SealedPoints
from voxseal_node.protocol.seat import Seat
from voxseal_node.protocol.wire import to_hex

CURIOUS = 0
LACKED = (CURIOUS,)
"""The group whose key it does not have."""

_HALF = pow(2, -1, PRIME)
_ROOTS = np.zeros(PRIME, np.int64)
_ROOTS[np.arange(MAX_SCORE + 1) ** 2 % PRIME] = np.arange(MAX_SCORE + 1)


def signed(values):
    return (values + MAX_SCORE) % PRIME - MAX_SCORE


def value_at(rows, x: int = 0) -> Integers:
    """On the polynomials through the first three keepers' points."""
    basis = {index: (row % PRIME).astype(ELEMENT) for index, row in list(rows.items())[:3]}
    return interpolate(basis, [x - 1])[0].astype(np.int64)


class View:
    """The keeper runs with `keys`, which note the label of everything that it derives."""

    def __init__(self, seat: Seat, keys: GroupKeys) -> None:
        self.keys = replace(keys, prss=self)
        self.rounds: list[dict[int, Integers]] = []
        """Each keeper's points. Those of the last round are decrypted."""
        self._seat, self._prss = seat, keys.prss
        self._randoms, self._zeros = [], []

    def random(self, label: bytes, count: int) -> Integers:
        self._randoms.append((label, count))
        return self._prss.random(label, count)

    def zeros(self, label: bytes, count: int) -> Integers:
        self._zeros.append((label, count))
        return self._prss.zeros(label, count)

    def see(self, number: int, sender: int, answer: Points | SealedPoints) -> None:
        if isinstance(answer, Points):
            points = answer.points
        else:
            key = self._seat.keys.pair_key(self._seat.committee.members[sender].keys)
            context = f"result {to_hex(self._zeros[number][0])} {sender} {CURIOUS}"
            points = sealing.decrypt(key, answer.copies[CURIOUS], context)
        if number == len(self.rounds):
            self.rounds.append({})
        self.rounds[number][sender] = np.frombuffer(points, ELEMENT).astype(np.int64)

    def masked_scores(self) -> Integers:
        return value_at(self.rounds[1]).reshape(BITS // 2 + 1, -1)[0]

    def scores(self) -> list[Integers]:
        """Two readings of each score, by two ways of guessing its mask's bits."""
        places = 1 << np.arange(BITS)
        return [
            signed(self.masked_scores() - places @ bits.reshape(BITS + 1, -1)[:BITS])
            for bits in (self._bits_from_keys(), self._bits_from_points())
        ]

    def everything(self) -> Integers:
        """Every point and opened value, as it came and less the keeper's part of its mask, and the readings."""
        rows = []
        for number, points in enumerate(self.rounds):
            rows += [*points.values(), *self._without_known_zeros(number).values(), value_at(points)]
        rows += [self._known(SECRET).random(*derived) for derived in self._randoms]
        # A rare round is wider. Each row has a place of its own, so that it does not shift the others.
        table = np.full((len(rows), max(map(len, self.rounds[0].values())) * 2), -1)
        for place, row in zip(table, rows, strict=True):
            place[: len(row)] = row[: len(place)]
        return np.r_[table.ravel(), *self.scores()]

    def _bits_from_keys(self):
        """As if the key that it lacks added nothing."""
        return self._known(SECRET).random(*self._randoms[0]) <= MAX_SCORE

    def _bits_from_points(self):
        """As if the first round's polynomial were a line's square. Its own point on that line gives the sign."""
        squares = self._without_known_zeros(0)
        square, slope = value_at(squares), (value_at(squares, 1) - value_at(squares, -1)) * _HALF
        own = self._prss.random(*self._randoms[0])
        return (_ROOTS[square] * own - square - slope * _HALF) % PRIME == 0

    def _without_known_zeros(self, number: int) -> dict[int, Integers]:
        return {
            index: (points - self._known(index).zeros(*self._zeros[number])) % PRIME
            for index, points in self.rounds[number].items()
        }

    def _known(self, index: int) -> Prss:
        """That keeper's derivations, as far as this keeper's keys give them."""
        return Prss(self._prss._seeds, index)
