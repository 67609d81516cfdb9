"""Destroying fragments that were erased, have expired, or were never anchored. It acts only on final blocks."""

import threading

from voxseal_errors import UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.keeper.vault import Vault
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.wire import ZERO_ADDRESS
from voxseal_node.storage.blocks import BlockStore
from voxseal_node.storage.database import Row

_BATCH = 500


class Sweeper:
    def __init__(self, context: NodeContext, vault: Vault, blocks: BlockStore) -> None:
        self._context = context
        self._vault = vault
        self._blocks = blocks
        self._one_at_a_time = threading.Lock()

    def sweep(self) -> None:
        with self._one_at_a_time:
            final = self._context.ledger.finalized_block()
            self._follow_erasures(final.number)
            while due := self._due(final.time):
                doomed = [row for row in due if not self._confirm(row)]
                self._vault.destroy([row.enrollment for row in doomed])
                for row in doomed:
                    self._unpin(row)

    def reconcile_vault(self) -> None:
        """Destroy keys that came back because the vault's file is older than the database."""
        with self._context.database.connection() as connection:
            gone = connection.rows("SELECT enrollment FROM fragments WHERE state = 'destroyed'")
        self._vault.destroy([row.enrollment for row in gone])

    def _follow_erasures(self, final_block: int) -> None:
        """The cursor is in the database, so a restored backup reads again every erase made since."""
        context = self._context
        with context.database.connection() as connection:
            first = max(connection.read_cursor("next block"), context.network.first_block)
        for last, erased in context.ledger.erasures(first, final_block):
            self._vault.destroy(erased)
            with context.database.transaction() as connection:
                connection.run_many(
                    "UPDATE fragments SET state = 'erased', due = 0 WHERE enrollment = :id AND due IS NOT NULL",
                    [{"id": enrollment} for enrollment in erased],
                )
                connection.advance_cursor("next block", last + 1)

    def _due(self, final_time: int) -> list[Row]:
        with self._context.database.connection() as connection:
            sql = "SELECT * FROM fragments WHERE due < :time ORDER BY due LIMIT :batch"
            return list(connection.rows(sql, time=final_time, batch=_BATCH))

    def _confirm(self, row: Row) -> bool:
        """Keep a pending fragment whose manifest was anchored. Past a final deadline, that cannot change."""
        if row.state != "pending":
            return False
        context = self._context
        access = context.ledger.access(row.enrollment, ZERO_ADDRESS)
        if access.manifest != row.manifest and access.time > row.due:
            return False
        record = context.ledger.enrollment(row.enrollment)
        if record.manifest != row.manifest:
            # Providers spread calls over many nodes. One that lags would make a live enrollment look absent.
            raise UnavailableError("the Ethereum node is behind its own final block")
        with context.database.connection() as connection:
            connection.run(
                "UPDATE fragments SET state = 'anchored', due = :due WHERE enrollment = :id AND state = 'pending'",
                due=record.expiry,
                id=row.enrollment,
            )
        return True

    def _unpin(self, row: Row) -> None:
        for cid in filter(None, [row.cid, row.neighbour, row.manifest and cid_for(row.manifest)]):
            self._blocks.remove(cid)
        with self._context.database.connection() as connection:
            sql = "UPDATE fragments SET state = 'destroyed', due = NULL, ciphertext = NULL WHERE enrollment = :id"
            connection.run(sql, id=row.enrollment)
