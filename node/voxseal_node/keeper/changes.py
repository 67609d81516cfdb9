"""This keeper's copy of the chain's history of galleries: who joined which, and which change ended that."""

from collections.abc import Iterable

from voxseal_errors import UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.protocol.searches import Change, SearchAccess
from voxseal_node.protocol.signing import keccak
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH, Hash, from_hex, to_hex
from voxseal_node.storage.database import Connection

FINAL_BLOCK = "galleries' final block"
"""The mark up to which the copy is known to be whole and beyond any reorg."""


def history_at(connection: Connection, revision: int) -> Hash | None:
    row = connection.row("SELECT history FROM changes WHERE revision = :revision", revision=revision)
    return row.history if row else None if revision else ZERO_HASH


def follow(context: NodeContext, head: SearchAccess) -> None:
    """Read events until the copy has the contract's own hash. If it has already, no event is read."""
    with context.database.transaction() as connection:
        if history_at(connection, head.revision) == head.history:
            # A change that the head lacks was undone, unless this head may only be an older one.
            sql = "SELECT 1 FROM changes WHERE revision = :next AND noticed < :time"
            if connection.row(sql, next=head.revision + 1, time=head.time - context.network.max_head_age):
                _undo_from(connection, head.revision + 1)
            return
        first = max(connection.read_cursor(FINAL_BLOCK) + 1, context.network.first_block)
    for page in context.ledger.gallery_changes(first):
        with context.database.transaction() as connection:
            _record(connection, page, context.clock())
    with context.database.connection() as connection:
        if history_at(connection, head.revision) != head.history:
            raise _missed()


def _record(connection: Connection, page: Iterable[tuple[int, Change, bytes]], now: int) -> None:
    for revision, change, encoded in page:
        if (before := history_at(connection, revision - 1)) is None:
            raise _missed()
        history, known = to_hex(keccak(from_hex(before) + encoded)), history_at(connection, revision)
        if known == history:
            continue
        if known:
            _undo_from(connection, revision)
        connection.run(
            "UPDATE changes SET ended = :revision WHERE enrollment = :enrollment"
            f" AND :verifier IN (verifier, '{ZERO_ADDRESS}') AND expiry > 0 AND ended IS NULL",
            revision=revision,
            enrollment=change.enrollment,
            verifier=change.verifier,
        )
        connection.run(
            "INSERT INTO changes VALUES (:revision, :history, :enrollment, :verifier, :committee, :manifest,"
            " :model, :threshold, :expiry, :nonce, :now, NULL)",
            now=now,
            revision=revision,
            history=history,
            **change._asdict(),
        )


def _undo_from(connection: Connection, revision: int) -> None:
    """After a reorg."""
    connection.run("DELETE FROM changes WHERE revision >= :revision", revision=revision)
    connection.run("UPDATE changes SET ended = NULL WHERE ended >= :revision", revision=revision)


def _missed() -> UnavailableError:
    return UnavailableError("the Ethereum node's events do not add up to the galleries on chain; try again")
