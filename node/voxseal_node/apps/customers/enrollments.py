"""Customers' enrollments and keys. The database holds neither an id nor a key in the clear.

An enrollment is `unfinished`, then `current`, then `ended`, and a customer has at most one that is current.
Nobody waits for a lock while the chain works: the latest request ends any that is unfinished, which then
cannot become current. Whatever has not become current is `due` to be erased, even if its replica dies.
"""

from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic import Field

from voxseal_errors import InputError, UnavailableError
from voxseal_node.apps.store import Store
from voxseal_node.clock import CLOCK_SLACK
from voxseal_node.holder.client import MESSAGE_SECONDS
from voxseal_node.protocol import sealing
from voxseal_node.protocol.names import composed, decomposed, matching
from voxseal_node.protocol.wire import Blob, Hash, Message, from_hex, to_hex
from voxseal_node.storage.database import Connection, Row

SETTLED_SECONDS = 2 * MESSAGE_SECONDS
"""After this long, nothing that was signed for an enrollment can still reach the chain."""
_RETRY_SECONDS = 60
SUPERSEDED = "another request changed this customer meanwhile; check their status, and try again"

Stage = Literal["unfinished", "current", "ended"]


class Secrets(Message):
    version: Literal[1] = 1
    key: Blob = Field(repr=False)
    consent_record: str | None = Field(repr=False)


class HostedEnrollment(NamedTuple):
    enrollment: Hash
    stage: Stage
    enrolled: int | None
    """When it became current, if it ever did."""
    due: int | None
    """When to make sure that it is erased. None while it is current, and once that has been done."""
    secrets: Secrets


def stored_id(store: Store, typed: str) -> str:
    """The spelling whose digest this customer is kept under: the composed one, unless they have another.

    Version 0.1.0 took each id as it was typed, and a digest cannot be respelled.
    """
    spellings = {typed, composed(typed), decomposed(typed)}
    if len(spellings) == 1:
        return typed
    sql = "SELECT 1 FROM held_enrollments WHERE customer = :customer AND enrolled IS NOT NULL"
    with store.database.connection() as connection:
        known = [one for one in spellings if connection.row(sql, customer=store.digest("customer", one))]
    if len(found := matching(typed, known)) > 1:
        raise InputError(
            "two customers' ids differ from this only in how accents are encoded; send one exactly"
        )
    return found[0] if found else composed(typed)


class HostedEnrollments:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = store.derive_key("customers' keys")

    def history(self, customer: str) -> list[HostedEnrollment]:
        """Oldest first."""
        digest = self._digest(customer)
        with self._store.database.connection() as connection:
            sql = "SELECT * FROM held_enrollments WHERE customer = :customer ORDER BY number"
            return [self._decrypt(row) for row in connection.rows(sql, customer=digest)]

    def latest(self, customer: str) -> HostedEnrollment | None:
        """The last enrollment that was finished."""
        return next((hosted for hosted in reversed(self.history(customer)) if hosted.enrolled), None)

    def find_ended(self, enrollment: Hash) -> HostedEnrollment | None:
        with self._store.database.connection() as connection:
            sql = "SELECT * FROM held_enrollments WHERE enrollment = :id AND stage = 'ended'"
            row = connection.row(sql, id=enrollment)
        return self._decrypt(row) if row else None

    def customer_with(self, enrollment: Hash) -> str | None:
        with self._store.database.connection() as connection:
            row = connection.row(
                "SELECT findable FROM held_enrollments WHERE enrollment = :id", id=enrollment
            )
        if row and row.findable:
            with suppress(sealing.DecryptionError):
                return sealing.decrypt(self._key, from_hex(row.findable), f"findable {enrollment}").decode()
        return None

    def begin(
        self,
        customer: str,
        enrollment: Hash,
        secrets: Secrets,
        replacing: HostedEnrollment | None,
        *,
        findable: bool,
    ) -> None:
        """Only a `findable` customer's id is kept, encrypted, and only until the enrollment ends."""
        digest = self._digest(customer)
        sealed = sealing.encrypt(self._key, secrets.model_dump_json().encode(), f"held {digest} {enrollment}")
        sealed_id = sealing.encrypt(self._key, customer.encode(), f"findable {enrollment}")
        with self._store.database.transaction() as connection:
            self._end(connection, digest, "unfinished")
            sql = "SELECT enrollment FROM held_enrollments WHERE customer = :customer AND stage = 'current'"
            current = connection.row(sql, customer=digest)
            if (current and current.enrollment) != (replacing and replacing.enrollment):
                raise UnavailableError(SUPERSEDED)
            connection.run(
                "INSERT INTO held_enrollments VALUES (:enrollment, :customer,"
                " (SELECT COUNT(*) + 1 FROM held_enrollments WHERE customer = :customer),"
                " 'unfinished', NULL, :due, :sealed, :findable)",
                enrollment=enrollment,
                customer=digest,
                due=self._store.clock() + SETTLED_SECONDS,
                sealed=to_hex(sealed),
                findable=to_hex(sealed_id) if findable else None,
            )

    def finish(self, customer: str, enrollment: Hash) -> None:
        digest = self._digest(customer)
        with self._store.database.transaction() as connection:
            self._end(connection, digest, "current")
            if not connection.run(
                "UPDATE held_enrollments SET stage = 'current', enrolled = :now, due = NULL"
                " WHERE enrollment = :enrollment AND stage = 'unfinished'",
                enrollment=enrollment,
                now=self._store.clock(),
            ):
                raise UnavailableError(SUPERSEDED)

    def end_all(self, customer: str) -> None:
        digest = self._digest(customer)
        with self._store.database.transaction() as connection:
            for stage in ("unfinished", "current"):
                self._end(connection, digest, stage)

    def take_overdue(self) -> HostedEnrollment | None:
        """It is ended here, so it cannot become current. Call `mark_erased` afterwards.

        Until then it goes to the back of the queue, so that one which keeps failing holds up no other. One that is
        due further ahead than any should be was dated by a fast clock, and counts as overdue.
        """
        now, overdue = self._store.clock(), "(due < :now OR due > :latest)"
        with self._store.database.connection() as connection:
            row = connection.row(
                "UPDATE held_enrollments SET stage = 'ended', findable = NULL, due = :retry"
                f" WHERE {overdue} AND enrollment IN"
                f" (SELECT enrollment FROM held_enrollments WHERE {overdue} ORDER BY due LIMIT 1) RETURNING *",
                now=now,
                latest=now + SETTLED_SECONDS + CLOCK_SLACK,
                retry=now + _RETRY_SECONDS,
            )
        return self._decrypt(row) if row else None

    def mark_erased(self, enrollment: Hash) -> None:
        with self._store.database.connection() as connection:
            connection.run("UPDATE held_enrollments SET due = NULL WHERE enrollment = :id", id=enrollment)

    def _end(self, connection: Connection, digest: str, stage: Stage) -> None:
        connection.lock("customers")
        connection.run(
            "UPDATE held_enrollments SET stage = 'ended', due = :due, findable = NULL"
            " WHERE customer = :customer AND stage = :stage",
            customer=digest,
            stage=stage,
            due=self._store.clock() + SETTLED_SECONDS,
        )

    def _digest(self, customer: str) -> str:
        return self._store.digest("customer", stored_id(self._store, customer))

    def _decrypt(self, row: Row) -> HostedEnrollment:
        try:
            secrets = sealing.decrypt(
                self._key, from_hex(row.sealed), f"held {row.customer} {row.enrollment}"
            )
        except sealing.DecryptionError:
            raise UnavailableError(
                "a customer's record is damaged; restore the verifier's database"
            ) from None
        return HostedEnrollment(
            row.enrollment, row.stage, row.enrolled, row.due, Secrets.model_validate_json(secrets)
        )
