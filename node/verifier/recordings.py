"""Fingerprints of the recordings that this verifier has heard, by which it refuses a replay.

They are kept by holder, so that renewing does not make old recordings usable, and are deleted when the last
of the holder's enrollments is erased.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from biometrics.audio import Samples
from biometrics.liveness.replay import fingerprint, is_replay
from node.chain.contracts import address_in
from node.database import Connection
from node.protocol.wire import Address, Hash
from node.station import Station
from node.verifier.turns import turn_of

REMEMBERED = 1000
"""For each holder."""


class Recordings:
    def __init__(self, station: Station) -> None:
        self._station = station

    @contextmanager
    def hear(self, holder: Address, samples: Samples) -> Iterator[bool]:
        """Takes the holder's turn, and yields whether this was heard before.

        It is remembered unless the block raises, so an outage does not use up a recording.
        """
        station, mark = self._station, fingerprint(samples)
        with turn_of(holder, station):
            with station.database.connection() as connection:
                sql = "SELECT id, fingerprint FROM recordings WHERE holder = :holder ORDER BY time DESC"
                earlier = connection.rows(sql, holder=holder)
            replayed = is_replay(mark, [row.fingerprint for row in earlier])
            yield replayed
            if not replayed:
                with station.database.connection() as connection:
                    sql = "INSERT INTO recordings VALUES (:id, :holder, :now, :mark)"
                    connection.run(
                        sql, id=os.urandom(16).hex(), holder=holder, now=station.clock(), mark=mark
                    )
                    oldest = [{"id": row.id} for row in earlier[REMEMBERED - 1 :]]
                    connection.run_many("DELETE FROM recordings WHERE id = :id", oldest)

    def follow_erasures(self) -> None:
        station = self._station
        with station.database.connection() as connection:
            first = max(connection.mark("next block"), station.network.first_block)
        final = station.ledger.rpc.block("finalized").number
        for last, events in station.ledger.identities.events(["Enrolled", "Erased"], first, final):
            with station.database.transaction() as connection:
                connection.lock("next block")
                if connection.mark("next block") > first:  # Another replica got here first.
                    return
                for name, (enrollment, *rest) in events:
                    if name == "Enrolled":
                        sql = "INSERT INTO enrollments VALUES (:id, :holder)"
                        connection.run(sql, id=enrollment, holder=address_in(rest[0]))
                    else:
                        _forget(connection, enrollment)
                connection.raise_mark("next block", first := last + 1)


def _forget(connection: Connection, enrollment: Hash) -> None:
    for row in connection.rows(
        "DELETE FROM enrollments WHERE enrollment = :id RETURNING holder", id=enrollment
    ):
        connection.run(
            "DELETE FROM recordings WHERE holder = :holder"
            " AND NOT EXISTS (SELECT 1 FROM enrollments WHERE holder = :holder)",
            holder=row.holder,
        )
