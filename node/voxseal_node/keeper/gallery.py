"""One gallery in memory: a row for each member, in the order in which they joined on chain."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxseal_errors import InputError, UnavailableError
from voxseal_node.mpc.share_matrix import ShareMatrix
from voxseal_node.mpc.sharing import ABSENT, ELEMENT, Integers
from voxseal_node.protocol.identification import Scan
from voxseal_node.protocol.searches import MAX_MEMBERS, Search

_NEVER = 2**32 - 1


class Membership(NamedTuple):
    revision: int
    ended: int | None
    expiry: int
    threshold: int
    share: bytes | None
    """None if this keeper cannot or may not use it."""


class Gallery:
    """A member who leaves keeps their row, wiped, because a search may name an earlier revision."""

    def __init__(self) -> None:
        self._size = 0
        self._columns = np.zeros((5, 0), np.uint32)
        self._matrix: ShareMatrix | None = None

    def add(self, memberships: Sequence[Membership]) -> None:
        start, self._size = self._size, self._size + len(memberships)
        if self._size > self._columns.shape[1]:
            self._columns = np.pad(self._columns, ((0, 0), (0, self._size // 4 + len(memberships))))
        added = [
            (m.revision, m.ended or _NEVER, min(m.expiry, _NEVER), m.threshold, False) for m in memberships
        ]
        self._columns[:, start : self._size] = np.array(added).T
        self._put({row: m.share for row, m in enumerate(memberships, start) if m.share})

    def end(self, revision: int, ended: int | None) -> None:
        """Whoever joined by this change has left, by the change `ended`."""
        _, left, *_ = self._columns
        rows = self._rows_of(revision)
        left[rows] = ended or _NEVER
        self._wipe(rows)

    def set_share(self, revision: int, share: bytes | None) -> None:
        """Stop using the share of whoever joined by this change, or use it again."""
        rows = self._rows_of(revision)
        self._wipe(rows)
        self._put({int(row): share for row in rows if share})

    def wipe_expired(self, now: int) -> None:
        _, _, expiry, _, held = self._columns[:, : self._size]
        self._wipe(np.flatnonzero((expiry <= now) & (held != 0)))

    def is_mostly_gone(self, now: int) -> bool:
        _, left, expiry, *_ = self._columns[:, : self._size]
        return 2 * int(np.count_nonzero((left != _NEVER) | (expiry <= now))) > self._size + 10_000

    def require_dimension(self, probe: Integers) -> None:
        if self._matrix and len(probe) != self._matrix.dimension:
            raise InputError("the probe does not have the gallery's dimension; check the verifier's model")

    def scan(self, search: Search, probe: Integers) -> Scan:
        joined, left, expiry, thresholds, held = self._columns[:, : self._size]
        covered = (joined <= search.revision) & (left > search.revision) & (expiry > search.expiry)
        if np.count_nonzero(covered) > MAX_MEMBERS:
            raise UnavailableError(f"a gallery of more than {MAX_MEMBERS:,} members cannot be searched")
        scores = self._matrix.products(probe, self._size) if self._matrix else np.zeros(self._size, ELEMENT)
        scores[held == 0] = ABSENT
        return Scan(joined[covered], thresholds[covered], scores[covered])

    def _rows_of(self, revision: int) -> NDArray[np.intp]:
        """The row of whoever joined by this change, or none."""
        joined, *_ = self._columns[:, : self._size]
        return np.arange(*(np.searchsorted(joined, np.uint32(revision), side) for side in ("left", "right")))

    def _put(self, shares: Mapping[int, bytes]) -> None:
        """The first share fixes the gallery's dimension, and one of another length is left out."""
        if not shares:
            return
        self._matrix = self._matrix or ShareMatrix(len(next(iter(shares.values()))) // 2)
        fitting = {row: share for row, share in shares.items() if len(share) == 2 * self._matrix.dimension}
        rows = np.array(list(fitting), np.intp)
        self._matrix.put(rows, list(fitting.values()))
        self._columns[-1, rows] = True

    def _wipe(self, rows: NDArray[np.intp]) -> None:
        self._columns[-1, rows] = False
        if self._matrix:
            self._matrix.wipe(rows)
