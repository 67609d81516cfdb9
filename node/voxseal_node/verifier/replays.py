"""Fingerprints of the recordings that this verifier has heard, by which it refuses a replay.

They are kept by holder, so that renewing does not make old recordings usable, and are deleted when the last
of the holder's enrollments is erased or expires.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.liveness.replay import fingerprint, is_replay
from voxseal_node.context import NodeContext
from voxseal_node.protocol.wire import Address, Hash
from voxseal_node.storage.database import Connection
from voxseal_node.verifier.turns import turn_of

REMEMBERED = 1000
"""For each holder."""
_DAY = 86_400


class ReplayGuard:
    def __init__(self, context: NodeContext) -> None:
        self._context = context

    @contextmanager
    def hear(self, holder: Address, samples: Samples) -> Iterator[bool]:
        """Takes the holder's turn, and yields whether this was heard before.

        It is remembered unless the block raises, so an outage does not use up a recording.
        """
        context, mark = self._context, fingerprint(samples)
        with turn_of(holder, context):
            with context.database.connection() as connection:
                sql = "SELECT id, fingerprint FROM recordings WHERE holder = :holder ORDER BY time DESC"
                earlier = connection.rows(sql, holder=holder)
            replayed = is_replay(mark, [row.fingerprint for row in earlier])
            yield replayed
            if not replayed:
                with context.database.connection() as connection:
                    sql = "INSERT INTO recordings VALUES (:id, :holder, :now, :mark)"
                    connection.run(
                        sql, id=os.urandom(16).hex(), holder=holder, now=context.clock(), mark=mark
                    )
                    oldest = [{"id": row.id} for row in earlier[REMEMBERED - 1 :]]
                    connection.run_many("DELETE FROM recordings WHERE id = :id", oldest)

    def follow_erasures(self) -> None:
        context = self._context
        with context.database.connection() as connection:
            first = max(connection.read_cursor("next block"), context.network.first_block)
        final = context.ledger.finalized_block()
        for last, enrolled, erased in context.ledger.enrollment_events(first, final.number):
            made = {enrollment: context.ledger.enrollment(enrollment) for enrollment in enrolled}
            with context.database.transaction() as connection:
                connection.lock("next block")
                if connection.read_cursor("next block") > first:  # Another replica got here first.
                    return
                rows = [{"id": id_, "holder": e.holder, "expiry": e.expiry} for id_, e in made.items()]
                connection.run_many("INSERT INTO enrollments VALUES (:id, :holder, :expiry)", rows)
                for enrollment in erased:
                    _forget(connection, enrollment)
                connection.advance_cursor("next block", first := last + 1)
        self._forget_unenrolled(final.time)

    def _forget_unenrolled(self, final_time: int) -> None:
        """Once a day: holders whose enrollments expired, or who were witnessed and never anchored one."""
        with self._context.database.connection() as connection:
            if connection.read_cursor("forgotten day") < final_time // _DAY:
                connection.run("DELETE FROM enrollments WHERE expiry < :time", time=final_time)
                connection.run(
                    "DELETE FROM recordings WHERE time < :time"
                    " AND NOT EXISTS (SELECT 1 FROM enrollments WHERE holder = recordings.holder)",
                    time=final_time - _DAY,
                )
                connection.advance_cursor("forgotten day", final_time // _DAY)


def _forget(connection: Connection, enrollment: Hash) -> None:
    for row in connection.rows(
        "DELETE FROM enrollments WHERE enrollment = :id RETURNING holder", id=enrollment
    ):
        connection.run(
            "DELETE FROM recordings WHERE holder = :holder"
            " AND NOT EXISTS (SELECT 1 FROM enrollments WHERE holder = :holder)",
            holder=row.holder,
        )
