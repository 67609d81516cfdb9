"""The table of attempts. It is both the lockout's memory and the source of receipts."""

import os

from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol.attempts import FAILURES, FirstRound, Outcome
from voxseal_node.protocol.lockout import HOLD_SECONDS, RATE_SECONDS, History
from voxseal_node.protocol.wire import Address, Hash, to_hex
from voxseal_node.storage.database import Connection, DuplicateError, Row

_PAIR = "enrollment = :enrollment AND verifier = :verifier"
_HISTORY = f"""
    SELECT count(*), coalesce(max(time), 0),
        (SELECT count(*) FROM attempts WHERE {_PAIR} AND outcome = {Outcome.UNFINISHED} AND time > :held),
        (SELECT count(*) FROM attempts WHERE {_PAIR} AND time > :hour)
    FROM attempts WHERE {_PAIR} AND outcome IN ({", ".join(map(str, FAILURES))}) AND number > (
        SELECT coalesce(max(number), 0) FROM attempts WHERE {_PAIR} AND outcome = {Outcome.ACCEPTED}
    )
"""


def take_turn(connection: Connection, enrollment: Hash, verifier: Address) -> Row | None:
    """The fragment's row, with the next receipt number. It stays locked, so parallel attempts queue here."""
    return connection.row(
        "UPDATE fragments SET attempts = attempts + 1 WHERE enrollment = :enrollment"
        f" RETURNING *, (SELECT nonce FROM revocations WHERE {_PAIR}) AS revoked",
        enrollment=enrollment,
        verifier=verifier,
    )


def history(connection: Connection, enrollment: Hash, verifier: Address, now: int) -> History:
    (row,) = connection.rows(
        _HISTORY, enrollment=enrollment, verifier=verifier, held=now - HOLD_SECONDS, hour=now - RATE_SECONDS
    )
    return History(*row)


def begin(connection: Connection, request: FirstRound, check: Hash, number: int, now: int) -> None:
    add(
        connection,
        attempt=request.check.attempt,
        check=check,
        enrollment=request.attempt.enrollment,
        number=number,
        verifier=request.attempt.verifier,
        action=request.attempt.action,
        time=now,
        factors=int(request.check.factors),
        outcome=int(request.check.reported),
    )


def add(connection: Connection, **receipt: str | int) -> None:
    try:
        connection.run(
            "INSERT INTO attempts VALUES"
            " (:attempt, :check, :enrollment, :number, :verifier, :action, :time, :factors, :outcome, 0, :salt, NULL)",
            **receipt,
            salt=to_hex(os.urandom(32)),
        )
    except DuplicateError:
        raise NotAuthorisedError("this attempt was already used; sign a new one") from None


def find(connection: Connection, attempt: Hash) -> Row | None:
    return connection.row(
        'SELECT a."check", a.enrollment, a.verifier, a.factors, f.state, f.manifest, f.model, f.committee,'
        " r.nonce AS revoked FROM attempts a JOIN fragments f ON f.enrollment = a.enrollment"
        " LEFT JOIN revocations r ON r.enrollment = a.enrollment AND r.verifier = a.verifier"
        " WHERE a.attempt = :attempt",
        attempt=attempt,
    )


def finish(connection: Connection, attempt: Hash, outcome: Outcome, answered: int, now: int) -> bool:
    """An attempt is decided at most once, and only while it holds its place."""
    return (
        connection.run(
            "UPDATE attempts SET outcome = :outcome, answered = :answered"
            f" WHERE attempt = :attempt AND outcome = {Outcome.UNFINISHED} AND time > :held",
            outcome=int(outcome),
            answered=answered,
            attempt=attempt,
            held=now - HOLD_SECONDS,
        )
        == 1
    )


def abort_expired(connection: Connection, now: int) -> None:
    connection.run(
        f"UPDATE attempts SET outcome = {Outcome.ABORTED}"
        f" WHERE leaf IS NULL AND outcome = {Outcome.UNFINISHED} AND time <= :held",
        held=now - HOLD_SECONDS,
    )
