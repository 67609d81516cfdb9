"""Running a circuit on shares with no messages or signatures, which is fast enough to try every score."""

import os

import numpy as np

from voxseal_node.mpc import decoding, sharing
from voxseal_node.mpc.party import Party
from voxseal_node.mpc.prss import Prss, groups


class Parties:
    def __init__(self, keepers, degree):
        self.keepers, self.degree = keepers, degree
        self.seeds = {group: os.urandom(32) for group in groups(keepers, degree)}
        self.opened = []
        """The values of each opening in the last run."""

    def prss(self, index):
        return Prss({group: self.seeds[group] for group in groups(self.keepers, self.degree, index)}, index)

    def share(self, scores):
        """Points of degree 2t, as an inner product gives them."""
        return sharing.deal(np.asarray(scores, np.int64), 2 * self.degree, self.keepers)

    def open(self, points):
        rows = {
            index: sharing.reduced(np.asarray(row, np.int64)).astype("<u2")
            for index, row in enumerate(points)
        }
        return decoding.decode(rows, degree=self.degree, needed=self.keepers)

    def run(self, circuit_of, first_random=None):
        """Each keeper's result of `circuit_of(party, index)`. `first_random` replaces the first values drawn."""
        parties = [Party(self.prss(index), b"label") for index in range(self.keepers)]
        if first_random is not None:
            dealt = sharing.deal(first_random.ravel(), self.degree, self.keepers)
            for party, shares in zip(parties, dealt, strict=True):
                _draw_first(party, shares.astype(np.int64))
        circuits, results, self.opened = [circuit_of(p, i) for i, p in enumerate(parties)], [], [None]
        while not results:
            rows = {}
            for index, circuit in enumerate(circuits):
                try:
                    rows[index] = circuit.send(self.opened[-1]).points
                except StopIteration as end:
                    results.append(end.value)
            if rows:
                needed = self.keepers - self.degree
                self.opened.append(decoding.decode(rows, degree=self.degree, needed=needed))
        del self.opened[0]
        return results


class QuickParties(Parties):
    """Derives its masks once and takes slices of them, since deriving is most of the work on nine keepers."""

    def __init__(self, keepers, degree, widest):
        super().__init__(keepers, degree)
        self._derived = [_Derived(Parties.prss(self, index), widest) for index in range(keepers)]

    def prss(self, index):
        return self._derived[index]


class _Derived:
    def __init__(self, prss, widest):
        self._random, self._zeros = prss.random(b"random", widest + 256), prss.zeros(b"zeros", widest + 256)

    def random(self, label, count):
        return self._random[label[0] :][:count].copy()

    def zeros(self, label, count):
        return self._zeros[label[0] :][:count]


def _draw_first(party, shares):
    def random(*shape):
        del party.random
        return shares.reshape(shape)

    party.random = random
