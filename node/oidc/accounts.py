"""Accounts, which subjects name.

An account is tied to one enrollment, never to a key: whoever steals a key and enrolls their own voice gets
another account. An enrollment belongs to one account for ever, and each change is written to its history.
"""

import secrets
from typing import Literal, NamedTuple

from biometrics.errors import InputError, NotAuthorisedError
from node.chain.ledger import Enrollment
from node.database import Connection
from node.network import Label
from node.protocol.wire import Address, Hash, Message, Time

WARNING_SECONDS = 30 * 86_400
"""How long before an enrollment expires its holder is warned."""

EventName = Literal[
    "created",
    "renewed by voice",
    "recovery code issued",
    "recovered",
    "sign-in code issued",
    "saved codes issued",
    "signed in without voice",
]


class Account(NamedTuple):
    id: str
    enrollment: Hash
    holder: Address
    expiry: int


class Approval(Message):
    """Who at the service vouched for a person, and on what grounds."""

    approver: Label
    reason: Label


class Event(Message):
    time: Time
    event: EventName
    enrollment: Hash
    """The account's, after the event."""
    approver: str | None
    reason: str | None


def of_enrollment(connection: Connection, enrollment: Hash) -> Account | None:
    if row := connection.row("SELECT * FROM accounts WHERE enrollment = :id", id=enrollment):
        return Account(*row)
    if _was_tied(connection, enrollment):
        raise NotAuthorisedError("this enrollment was replaced by a newer one, and no longer signs in")
    return None


def of_holder(connection: Connection, holder: Address) -> list[Account]:
    """The oldest first, so that one made later with a stolen key does not take its place."""
    sql = (
        "SELECT accounts.* FROM accounts JOIN account_events ON account = id AND number = 1"
        " WHERE holder = :holder ORDER BY time LIMIT 20"
    )
    return [Account(*row) for row in connection.rows(sql, holder=holder)]


def find(connection: Connection, name: str) -> Account:
    """By a subject, an enrollment's id, or the account's own."""
    row = connection.row(
        "SELECT * FROM accounts WHERE id = :name OR enrollment = :name"
        " OR id = (SELECT account FROM subjects WHERE subjects.id = :name)",
        name=name.strip().lower(),
    )
    if row is None:
        raise InputError(
            "no account has this subject or enrollment; give the `sub` from the person's ID token"
        )
    return Account(*row)


def create(connection: Connection, enrollment: Hash, anchored: Enrollment, now: int) -> Account:
    account = Account(secrets.token_hex(16), enrollment, anchored.holder, anchored.expiry)
    connection.run("INSERT INTO accounts VALUES (:id, :enrollment, :holder, :expiry)", **account._asdict())
    record(connection, account, "created", now)
    return account


def move(connection: Connection, account: Account, enrollment: Hash, anchored: Enrollment) -> Account:
    """The caller has checked the old voice or an approval, and records which. What the old one earned ends."""
    if _was_tied(connection, enrollment):
        raise NotAuthorisedError("this enrollment already belongs to an account; make a new one")
    moved = Account(account.id, enrollment, anchored.holder, anchored.expiry)
    sql = "UPDATE accounts SET enrollment = :enrollment, holder = :holder, expiry = :expiry WHERE id = :id"
    connection.run(sql, **moved._asdict())
    for table in ("sessions", "authorizations"):
        connection.run(f"DELETE FROM {table} WHERE account = :id", id=account.id)
    return moved


def changing(connection: Connection) -> None:
    """Call first in any transaction that writes an account or its history, to keep other replicas out."""
    connection.lock("accounts")


def record(
    connection: Connection, account: Account, event: EventName, now: int, approval: Approval | None = None
) -> None:
    connection.run(
        "INSERT INTO account_events VALUES (:id, (SELECT COUNT(*) + 1 FROM account_events WHERE account = :id),"
        " :now, :event, :enrollment, :approver, :reason)",
        id=account.id,
        now=now,
        event=event,
        enrollment=account.enrollment,
        approver=approval and approval.approver,
        reason=approval and approval.reason,
    )


def history(connection: Connection, account: str) -> list[Event]:
    sql = "SELECT time, event, enrollment, approver, reason FROM account_events WHERE account = :id ORDER BY number"
    return [Event(**row._asdict()) for row in connection.rows(sql, id=account)]


def subject(connection: Connection, account: str, sector: str) -> str:
    """Random, so that two applications cannot link a person by it, or find their enrollment on the chain."""
    names = {"account": account, "sector": sector}
    sql = "INSERT INTO subjects VALUES (:id, :account, :sector) ON CONFLICT (account, sector) DO NOTHING"
    connection.run(sql, id=secrets.token_hex(20), **names)
    (row,) = connection.rows("SELECT id FROM subjects WHERE account = :account AND sector = :sector", **names)
    return str(row.id)


def expiring(connection: Connection, sector: str, after: int, until: int) -> dict[str, int]:
    """When each of these subjects' enrollments expires."""
    sql = (
        "SELECT subjects.id, expiry FROM subjects JOIN accounts ON accounts.id = account"
        " WHERE sector = :sector AND expiry > :after AND expiry <= :until ORDER BY expiry"
    )
    return {row.id: row.expiry for row in connection.rows(sql, sector=sector, after=after, until=until)}


def _was_tied(connection: Connection, enrollment: Hash) -> bool:
    return bool(connection.row("SELECT 1 FROM account_events WHERE enrollment = :id LIMIT 1", id=enrollment))
