"""OpenID accounts, their history, and the pairwise subjects (`sub`) by which applications know them.

An account is tied to one enrollment, never to a key: whoever steals a key and enrolls their own voice gets
another account. An enrollment belongs to one account for ever, and each change is written to its history.
"""

import secrets
from typing import Literal, NamedTuple

from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.network import Label
from voxseal_node.protocol.wire import Hash, Message, Time
from voxseal_node.storage.database import Connection

REPLACED = "this enrollment was replaced by a newer one, and no longer signs in"
RIVAL_RENEWAL_SECONDS = 3600
"""Renewals that are approved this close together may be under way at once, and either may be the one that lasts."""
EventName = Literal[
    "created",
    "renewal approved by voice",
    "renewed",
    "recovery code issued",
    "recovered",
    "sign-in code issued",
    "saved codes issued",
    "signed in without voice",
]


class Account(NamedTuple):
    id: str
    enrollment: Hash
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


def find_or_create(
    connection: Connection, enrollment: Hash, expiry: int, now: int, approval: Approval | None = None
) -> Account:
    """The account that this enrollment signs in to: its own, the one that it was made to renew, or a new one.

    A new one's history begins with the `approval`, if it is a help desk that opens it.
    """
    if row := connection.row("SELECT * FROM accounts WHERE enrollment = :id", id=enrollment):
        return Account(*row)
    if was_ever_linked(connection, enrollment):
        raise NotAuthorisedError(REPLACED)
    if renewed := _succeeded_by(connection, enrollment):
        record(connection, account := move(connection, renewed, enrollment, expiry), "renewed", now)
        return account
    account = Account(secrets.token_hex(16), enrollment, expiry)
    connection.run("INSERT INTO accounts VALUES (:id, :enrollment, :expiry)", **account._asdict())
    record(connection, account, "created", now, approval)
    return account


def find(connection: Connection, name: str) -> Account:
    """By a subject, an enrollment's id, or the account's own."""
    if account := with_enrollment(connection, name):
        return account
    row = connection.row(
        "SELECT * FROM accounts WHERE id IN (:name, (SELECT account FROM subjects WHERE subjects.id = :name))",
        name=name,
    )
    if row is None:
        raise InputError("no account has this subject; check it, or ask the person for their reference")
    return Account(*row)


def with_enrollment(connection: Connection, enrollment: Hash) -> Account | None:
    """The account that has this enrollment, has had it, or is being renewed to it."""
    row = connection.row(
        "SELECT * FROM accounts WHERE id = (SELECT account FROM account_events WHERE enrollment = :id LIMIT 1)",
        id=enrollment,
    )
    return Account(*row) if row else _succeeded_by(connection, enrollment)


def add_successor(connection: Connection, account: Account, enrollment: Hash, now: int) -> None:
    """The account moves when a successor first signs in, so an interrupted renewal strands nobody.

    An earlier approval ends here, unless it is recent enough to be another device's renewal.
    """
    sql = "SELECT 1 FROM successors WHERE enrollment = :new AND account <> :id"
    if was_ever_linked(connection, enrollment) or connection.row(sql, new=enrollment, id=account.id):
        raise NotAuthorisedError("this enrollment already belongs to an account; make a new one")
    connection.run(
        "DELETE FROM successors WHERE account = :id AND (enrollment = :new OR time < :stale)",
        id=account.id,
        new=enrollment,
        stale=now - RIVAL_RENEWAL_SECONDS,
    )
    connection.run("INSERT INTO successors VALUES (:new, :id, :now)", new=enrollment, id=account.id, now=now)
    record(connection, account, "renewal approved by voice", now)


def successors_of(connection: Connection, account: Account) -> list[Hash]:
    """The enrollments that the account's voice has approved to take its place, oldest first."""
    sql = "SELECT enrollment FROM successors WHERE account = :id ORDER BY time, enrollment"
    return [row.enrollment for row in connection.rows(sql, id=account.id)]


def move(connection: Connection, account: Account, enrollment: Hash, expiry: int) -> Account:
    """The caller records on whose authority. The old enrollment's sessions, tokens and approvals end here."""
    moved = Account(account.id, enrollment, expiry)
    connection.run(
        "UPDATE accounts SET enrollment = :enrollment, expiry = :expiry WHERE id = :id", **moved._asdict()
    )
    for table in ("successors", "sessions", "authorizations"):
        connection.run(f"DELETE FROM {table} WHERE account = :id", id=account.id)
    return moved


def forget(connection: Connection, account: Account) -> None:
    """Delete the account and its subjects for good. An enrollment that is still live gets a new account."""
    connection.run("DELETE FROM accounts WHERE id = :id", id=account.id)
    for table in ("account_events", "subjects", "account_codes", "successors", "sessions", "authorizations"):
        connection.run(f"DELETE FROM {table} WHERE account = :id", id=account.id)


def lock(connection: Connection) -> None:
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


def enrollments_of(connection: Connection, account: Account) -> list[Hash]:
    """Every enrollment that the account has had, oldest first, and then its successors."""
    had = dict.fromkeys(event.enrollment for event in history(connection, account.id))
    return [*had, *successors_of(connection, account)]


def subject(connection: Connection, account: str, sector: str) -> str:
    """Random, so that two applications cannot link a person by it, or find their enrollment on the chain."""
    names = {"account": account, "sector": sector}
    sql = "INSERT INTO subjects VALUES (:id, :account, :sector) ON CONFLICT (account, sector) DO NOTHING"
    connection.run(sql, id=secrets.token_hex(20), **names)
    (row,) = connection.rows("SELECT id FROM subjects WHERE account = :account AND sector = :sector", **names)
    return str(row.id)


def subjects_of(connection: Connection, account: Account) -> dict[str, str]:
    """By sector. An account has one only where it has signed in to an application."""
    rows = connection.rows("SELECT sector, id FROM subjects WHERE account = :id", id=account.id)
    return {row.sector: row.id for row in rows}


def expiring(connection: Connection, sector: str, after: int, until: int) -> dict[str, Account]:
    """By subject, the accounts whose enrollments expire between these times, soonest first."""
    sql = (
        "SELECT subjects.id AS subject, accounts.* FROM subjects JOIN accounts ON accounts.id = account"
        " WHERE sector = :sector AND expiry > :after AND expiry <= :until ORDER BY expiry"
    )
    return {
        row.subject: Account(*row[1:])
        for row in connection.rows(sql, sector=sector, after=after, until=until)
    }


def has_account(connection: Connection, enrollment: Hash) -> bool:
    own = connection.row("SELECT 1 FROM accounts WHERE enrollment = :id", id=enrollment)
    return bool(own or _succeeded_by(connection, enrollment))


def was_ever_linked(connection: Connection, enrollment: Hash) -> bool:
    return bool(connection.row("SELECT 1 FROM account_events WHERE enrollment = :id LIMIT 1", id=enrollment))


def _succeeded_by(connection: Connection, enrollment: Hash) -> Account | None:
    sql = "SELECT * FROM accounts WHERE id = (SELECT account FROM successors WHERE enrollment = :id)"
    row = connection.row(sql, id=enrollment)
    return Account(*row) if row else None
