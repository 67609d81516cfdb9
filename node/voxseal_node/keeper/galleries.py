"""Keeping every gallery in memory in step with the chain, and with withdrawals that are ahead of it.

The database is the record. Memory is rebuilt from it at start-up, after a reorg, and when most rows are dead.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from voxseal_errors import UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.keeper import changes
from voxseal_node.keeper.gallery import Gallery, Joiner
from voxseal_node.keeper.vault import Vault
from voxseal_node.protocol.enrollment import open_fragment
from voxseal_node.protocol.searches import Search, SearchAccess, gallery_id
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH, Address, Hash
from voxseal_node.storage.database import Connection, Row

_BATCH = 2000
_PATIENCE_SECONDS = 3
_NO_SUCH_REVISION = "this keeper does not have the gallery as the search names it; search again"

# A share is used only if the gallery's own verifier witnessed it, it is the one that is anchored, and nothing
# that the holder told this keeper forbids it.
_JOINERS = """
    SELECT c.revision, c.history, c.enrollment, c.verifier, c.committee, c.expiry, c.ended, f.deal, f.ciphertext
    FROM changes c LEFT JOIN fragments f ON f.enrollment = c.enrollment AND f.witness = c.verifier
        AND f.manifest = c.manifest AND f.committee = c.committee AND f.model = c.model AND f.model = :model
        AND f.state IN ('pending', 'anchored')
        AND NOT EXISTS (
            SELECT 1 FROM revocations r
            WHERE r.enrollment = c.enrollment AND r.verifier = c.verifier AND r.nonce >= c.nonce
        )
    WHERE c.revision > :after ORDER BY c.revision LIMIT :batch
"""


class Galleries:
    def __init__(self, context: NodeContext, vault: Vault, committees: set[int]) -> None:
        self._context = context
        self._vault = vault
        self._committees = committees
        self._lock = threading.Lock()
        self._withdrawn: deque[tuple[Hash, Address]] = deque()
        self._forget()

    def withdraw(self, enrollment: Hash, verifier: Address = ZERO_ADDRESS) -> None:
        """Counts from the next search, without waiting for one that is running. Call it after storing why."""
        self._withdrawn.append((enrollment, verifier))

    def keep_up(self) -> None:
        """So that a search seldom has anything to load, and no share outstays its consent in memory."""
        context, now = self._context, self._context.clock()
        final, head = context.ledger.finalized_block(), context.access.for_search(ZERO_ADDRESS)
        with self._lock:
            if any(gallery.is_mostly_gone(now) for gallery in self._galleries.values()):
                self._forget()
            self._catch_up(head)
            for gallery in self._galleries.values():
                gallery.wipe_expired(now)
        if head.time >= final.time:  # Or else the call went to a node that lags.
            with context.database.connection() as connection:
                connection.advance_cursor(changes.FINAL_BLOCK, final.number)

    @contextmanager
    def open(self, search: Search, head: SearchAccess | None = None) -> Iterator[Gallery]:
        """The gallery that a search names. With the chain's `head`, every withdrawal so far has been applied."""
        if not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            raise UnavailableError("this keeper is still loading its galleries; try again shortly")
        try:
            if head:
                self._catch_up(head)
            with self._context.database.connection() as connection:
                named = changes.history_at(connection, search.revision) == search.history
            if not (named and self._earliest <= search.revision <= self._revision):
                raise UnavailableError(_NO_SUCH_REVISION)
            yield self._galleries.get(search.gallery) or Gallery()
        finally:
            self._lock.release()

    def _forget(self) -> None:
        self._galleries: dict[Hash, Gallery] = defaultdict(Gallery)
        self._revision, self._history = 0, ZERO_HASH
        self._earliest = 0
        """Loading afresh leaves out those who have left, so no earlier revision can be searched."""

    def _catch_up(self, head: SearchAccess) -> None:
        if (head.revision, head.history) != (self._revision, self._history):
            changes.follow(self._context, head)
            try:
                self._load()
            except BaseException:
                self._forget()  # Half an update might have missed a withdrawal.
                raise
        while self._withdrawn:
            enrollment, verifier = self._withdrawn[0]
            with self._context.database.connection() as connection:
                self._end_withdrawn(connection, enrollment, verifier)
            self._withdrawn.popleft()

    def _load(self) -> None:
        context = self._context
        with context.database.connection() as connection:
            if changes.history_at(connection, self._revision) != self._history:
                self._forget()
            sql = "SELECT * FROM changes WHERE ended > :revision AND revision <= :revision"
            for row in connection.rows(sql, revision=self._revision):
                self._end(row, row.ended)
            model, afresh = context.network.model.id, not self._revision
            while rows := connection.rows(_JOINERS, after=self._revision, model=model, batch=_BATCH):
                if afresh:
                    self._earliest = max(self._earliest, *(row.ended or 0 for row in rows))
                self._add([row for row in rows if not (afresh and row.ended)])
                self._revision, self._history = rows[-1].revision, rows[-1].history

    def _add(self, rows: Sequence[Row]) -> None:
        now, joiners = self._context.clock(), defaultdict(list)
        rows = [row for row in rows if row.committee in self._committees and row.expiry > now]
        keys = self._vault.get_many([row.enrollment for row in rows if row.ciphertext])
        for revision, _, enrollment, verifier, committee, expiry, ended, deal, ciphertext in rows:
            share = None
            if ciphertext and enrollment in keys and not ended:
                with suppress(UnavailableError):
                    share = open_fragment(ciphertext, keys[enrollment], deal)
            joiners[verifier, committee].append(Joiner(revision, ended, expiry, share))
        for (verifier, committee), joined in joiners.items():
            self._galleries[gallery_id(verifier, committee)].add(joined)

    def _end_withdrawn(self, connection: Connection, enrollment: Hash, verifier: Address) -> None:
        # A revocation that is sent again must not touch a consent that was granted after it.
        sql = f"""
            SELECT * FROM changes c WHERE enrollment = :enrollment AND (:verifier = '{ZERO_ADDRESS}' OR nonce <= (
                SELECT nonce FROM revocations r WHERE r.enrollment = c.enrollment AND r.verifier = c.verifier
            ))
        """
        for row in connection.rows(sql, enrollment=enrollment, verifier=verifier):
            self._end(row, None)

    def _end(self, row: Row, ended: int | None) -> None:
        if gallery := self._galleries.get(gallery_id(row.verifier, row.committee)):
            gallery.end(row.revision, ended)
