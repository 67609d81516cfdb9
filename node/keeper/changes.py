"""This keeper's copy of the chain's history of galleries: who joined which, and which change ended that."""

from collections.abc import Iterable

from biometrics.errors import UnavailableError
from node.database import Connection
from node.protocol.searches import Change, SearchAccess
from node.protocol.signing import keccak
from node.protocol.wire import NOBODY, NOTHING, Hash, from_hex, to_hex
from node.station import Station

FINAL_BLOCK = "galleries' final block"
"""The mark up to which the copy is known to be whole and beyond any reorg."""


def history_at(connection: Connection, revision: int) -> Hash | None:
    row = connection.row("SELECT history FROM changes WHERE revision = :revision", revision=revision)
    return row.history if row else None if revision else NOTHING


def follow(station: Station, head: SearchAccess) -> None:
    """Read events until the copy has the contract's own hash. Usually it has, and no event is read."""
    with station.database.connection() as connection:
        if history_at(connection, head.revision) == head.history:
            return
        first = max(connection.mark(FINAL_BLOCK) + 1, station.network.first_block)
    for page in station.ledger.gallery_changes(first):
        with station.database.transaction() as connection:
            _record(connection, page)
    with station.database.connection() as connection:
        if history_at(connection, head.revision) != head.history:
            raise _missed()


def _record(connection: Connection, page: Iterable[tuple[int, Change, bytes]]) -> None:
    for revision, change, encoded in page:
        if (before := history_at(connection, revision - 1)) is None:
            raise _missed()
        history, known = to_hex(keccak(from_hex(before) + encoded)), history_at(connection, revision)
        if known == history:
            continue
        if known:  # A reorg replaced this change, and with it all that came after.
            connection.run("DELETE FROM changes WHERE revision >= :revision", revision=revision)
            connection.run("UPDATE changes SET ended = NULL WHERE ended >= :revision", revision=revision)
        connection.run(
            "UPDATE changes SET ended = :revision WHERE enrollment = :enrollment"
            f" AND :verifier IN (verifier, '{NOBODY}') AND expiry > 0 AND ended IS NULL",
            revision=revision,
            enrollment=change.enrollment,
            verifier=change.verifier,
        )
        connection.run(
            "INSERT INTO changes VALUES (:revision, :history, :enrollment, :verifier, :committee, :manifest,"
            " :model, :threshold, :expiry, :nonce, NULL)",
            revision=revision,
            history=history,
            **change._asdict(),
        )


def _missed() -> UnavailableError:
    return UnavailableError("the Ethereum node's events do not add up to the galleries on chain; try again")
