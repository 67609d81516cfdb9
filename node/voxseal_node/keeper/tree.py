"""The stored form of a keeper's Merkle tree."""

from collections.abc import Iterable, Sequence

from voxseal_node.protocol import merkle
from voxseal_node.protocol.merkle import Span
from voxseal_node.storage.database import Connection

_FETCH = 64
_FETCH_SQL = f"SELECT * FROM subtrees WHERE position IN ({', '.join(f':p{i}' for i in range(_FETCH))})"


def size(connection: Connection) -> int:
    return connection.read_cursor("log size")


def append(connection: Connection, leaves: Sequence[bytes]) -> None:
    old_size = size(connection)
    added = merkle.extend(old_size, _subtrees(connection, [(0, old_size)]), leaves)
    rows = [{"position": _position(span), "hash": value} for span, value in added.items()]
    connection.run_many("INSERT INTO subtrees VALUES (:position, :hash)", rows)
    connection.advance_cursor("log size", old_size + len(leaves))


def root(connection: Connection, leaves: int) -> bytes:
    return proofs(connection, [[(0, leaves)]])[0][0]


def proofs(connection: Connection, paths: Sequence[Sequence[Span]]) -> list[tuple[bytes, ...]]:
    spans = {span for path in paths for span in path}
    subtrees = _subtrees(connection, spans)
    hashes = {span: merkle.span_hash(span, subtrees) for span in spans}
    return [tuple(hashes[span] for span in path) for path in paths]


def _subtrees(connection: Connection, spans: Iterable[Span]) -> dict[Span, bytes]:
    wanted = {_position(part): part for span in spans for part in merkle.perfect_parts(span)}
    positions = [*wanted, *[0] * _FETCH]  # Padded, so that every query is the same statement.
    return {
        wanted[row.position]: row.hash
        for start in range(0, len(wanted), _FETCH)
        for row in connection.rows(_FETCH_SQL, **{f"p{i}": positions[start + i] for i in range(_FETCH)})
    }


def _position(span: Span) -> int:
    """No two perfect subtrees have the same midpoint."""
    return span[0] + span[1]
