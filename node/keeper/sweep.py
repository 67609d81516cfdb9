"""Destroying fragments that were erased, have expired, or were never anchored. It acts only on final blocks."""

import threading

from biometrics.errors import UnavailableError
from node.blocks import BlockStore
from node.database import Row
from node.keeper.vault import Vault
from node.protocol.cids import cid_for
from node.protocol.wire import NOBODY, Hash
from node.station import Station

_BATCH = 500


class Sweeper:
    def __init__(self, station: Station, vault: Vault, blocks: BlockStore) -> None:
        self._station = station
        self._vault = vault
        self._blocks = blocks
        self._one_at_a_time = threading.Lock()

    def sweep(self) -> None:
        with self._one_at_a_time:
            final = self._station.ledger.rpc.block("finalized")
            self._follow_erasures(final.number)
            while due := self._due(final.time):
                doomed = [row for row in due if not self._confirm(row)]
                self._vault.destroy([row.enrollment for row in doomed])
                for row in doomed:
                    self._unpin(row)

    def reconcile_vault(self) -> None:
        """Destroy keys that came back because the vault's file is older than the database."""
        with self._station.database.connection() as connection:
            gone = connection.rows("SELECT enrollment FROM fragments WHERE state = 'destroyed'")
        self._vault.destroy([row.enrollment for row in gone])

    def _follow_erasures(self, final_block: int) -> None:
        """The cursor is in the database, so a restored backup reads again every erase made since."""
        station = self._station
        with station.database.connection() as connection:
            first = max(connection.mark("next block"), station.network.first_block)
        for last, events in station.ledger.identities.events(["Erased"], first, final_block):
            erased: list[Hash] = [event.indexed[0] for event in events]
            self._vault.destroy(erased)
            with station.database.transaction() as connection:
                connection.run_many(
                    "UPDATE fragments SET state = 'erased', due = 0 WHERE enrollment = :id AND due IS NOT NULL",
                    [{"id": enrollment} for enrollment in erased],
                )
                connection.raise_mark("next block", last + 1)

    def _due(self, final_time: int) -> list[Row]:
        with self._station.database.connection() as connection:
            sql = "SELECT * FROM fragments WHERE due < :time ORDER BY due LIMIT :batch"
            return list(connection.rows(sql, time=final_time, batch=_BATCH))

    def _confirm(self, row: Row) -> bool:
        """Keep a pending fragment whose manifest was anchored. Past a final deadline, that cannot change."""
        if row.state != "pending":
            return False
        station = self._station
        access = station.ledger.access(row.enrollment, NOBODY)
        if access.manifest != row.manifest and access.time > row.due:
            return False
        record = station.ledger.enrollment(row.enrollment)
        if record.manifest != row.manifest:
            # Providers spread calls over many nodes. One that lags would make a live enrollment look absent.
            raise UnavailableError("the Ethereum node is behind its own final block")
        with station.database.connection() as connection:
            connection.run(
                "UPDATE fragments SET state = 'anchored', due = :due WHERE enrollment = :id AND state = 'pending'",
                due=record.expiry,
                id=row.enrollment,
            )
        return True

    def _unpin(self, row: Row) -> None:
        for cid in filter(None, [row.cid, row.neighbour, row.manifest and cid_for(row.manifest)]):
            self._blocks.remove(cid)
        with self._station.database.connection() as connection:
            sql = "UPDATE fragments SET state = 'destroyed', due = NULL, ciphertext = NULL WHERE enrollment = :id"
            connection.run(sql, id=row.enrollment)
