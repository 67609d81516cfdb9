"""One gallery in memory: a row for each member, in the order in which they joined on chain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxseal_errors import InputError, UnavailableError
from voxseal_node.mpc import searching
from voxseal_node.mpc.searching import ABSENT, Points, SearchShare
from voxseal_node.mpc.share_matrix import ShareMatrix
from voxseal_node.mpc.sharing import ELEMENT
from voxseal_node.protocol.searches import MAX_MEMBERS, Search

_NEVER = 2**32 - 1


class Membership(NamedTuple):
    revision: int
    ended: int | None
    expiry: int
    share: bytes | None
    """None if this keeper cannot or may not use it."""


class Roster(NamedTuple):
    """The members that one search covers."""

    revisions: NDArray[np.uint32]
    """The change by which each joined."""
    held: NDArray[np.bool_]


class Gallery:
    """A member who leaves keeps their row, wiped, because a search may name an earlier revision."""

    def __init__(self) -> None:
        self._size = 0
        self._columns = np.zeros((4, 0), np.uint32)
        self._matrix: ShareMatrix | None = None

    def add(self, memberships: Sequence[Membership]) -> None:
        if self._matrix is None and (first := next((m.share for m in memberships if m.share), None)):
            self._matrix = ShareMatrix(len(first) // 2)
        length = 2 * self._matrix.dimension if self._matrix else -1
        held = np.array([len(membership.share or b"") == length for membership in memberships])
        start, self._size = self._size, self._size + len(memberships)
        if self._size > self._columns.shape[1]:
            self._columns = np.pad(self._columns, ((0, 0), (0, self._size // 4 + len(memberships))))
        added = [
            (membership.revision, membership.ended or _NEVER, min(membership.expiry, _NEVER))
            for membership in memberships
        ]
        self._columns[:, start : self._size] = np.c_[added, held].T
        if self._matrix:
            shares = [
                membership.share
                for membership in memberships
                if membership.share and len(membership.share) == length
            ]
            self._matrix.put(start + np.flatnonzero(held), shares)

    def end(self, revision: int, ended: int | None) -> None:
        """Stop using the share of whoever joined by this change. `ended` is the change that says so, if any."""
        joined, left, _, _ = self._columns[:, : self._size]
        row = int(np.searchsorted(joined, np.uint32(revision)))
        if row < self._size and joined[row] == revision:
            left[row] = ended or left[row]
            self._wipe(np.array([row]))

    def wipe_expired(self, now: int) -> None:
        _, _, expiry, held = self._columns[:, : self._size]
        self._wipe(np.flatnonzero((expiry <= now) & (held != 0)))

    def is_mostly_gone(self, now: int) -> bool:
        _, left, expiry, _ = self._columns[:, : self._size]
        return 2 * int(np.count_nonzero((left != _NEVER) | (expiry <= now))) > self._size + 10_000

    def roster(self, search: Search) -> Roster:
        joined, _, _, held = self._columns[:, : self._size]
        covered = self._covered(search)
        return Roster(joined[covered], held[covered] != 0)

    def require_dimension(self, share: SearchShare) -> None:
        if self._matrix and len(share.probe) != 2 * self._matrix.dimension:
            raise InputError("the probe does not have the gallery's dimension; check the verifier's model")

    def points(self, search: Search, share: SearchShare, index: int) -> Points:
        """This keeper's point on each member's score."""
        covered = self._covered(search)
        if (members := np.count_nonzero(covered)) > MAX_MEMBERS:
            raise UnavailableError(f"a gallery of more than {MAX_MEMBERS:,} members cannot be searched")
        if self._matrix is None:
            return np.full(members, ABSENT, ELEMENT)
        points = searching.masked(self._matrix.products(share.probe, self._size)[covered], share, index)
        _, _, _, held = self._columns[:, : self._size]
        points[held[covered] == 0] = ABSENT
        return points

    def _covered(self, search: Search) -> NDArray[np.bool_]:
        joined, left, expiry, _ = self._columns[:, : self._size]
        return np.asarray((joined <= search.revision) & (left > search.revision) & (expiry > search.expiry))

    def _wipe(self, rows: NDArray[np.intp]) -> None:
        self._columns[-1, rows] = False
        if self._matrix:
            self._matrix.wipe(rows)
