"""The embedded chain's logs, indexed so that a query costs what it matches, whatever its range of blocks."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from eth.abc import LogAPI

_TOPICS = ("topic0", "topic1", "topic2", "topic3")
_BY_SELECTIVITY = (*_TOPICS[1:], _TOPICS[0], "address")
"""An event's first indexed argument, such as an enrollment, narrows a query most, and its contract least."""


class Position(NamedTuple):
    """Of a block's one transaction."""

    block: int
    block_hash: bytes
    transaction: bytes


class Log(NamedTuple):
    position: Position
    number: int
    """Within its block."""
    address: bytes
    topics: list[bytes]
    data: bytes


class LogIndex:
    """It writes in the caller's transaction, so that a block and its logs are stored together or not at all."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute(
            "CREATE TABLE IF NOT EXISTS logs (block INTEGER, block_hash BLOB, transaction_hash BLOB,"
            " number INTEGER, address BLOB, data BLOB, topic0 BLOB, topic1 BLOB, topic2 BLOB, topic3 BLOB,"
            " PRIMARY KEY (block, number)) WITHOUT ROWID"
        )
        for column in _BY_SELECTIVITY:
            connection.execute(
                f"CREATE INDEX IF NOT EXISTS logs_by_{column} ON logs ({column}) WHERE {column} IS NOT NULL"
            )

    def last_block(self) -> int:
        """The last that has a log here. Blocks are added in order, so none before it is missing."""
        return int(self._connection.execute("SELECT coalesce(max(block), 0) FROM logs").fetchone()[0])

    def add(self, position: Position, logs: Iterable[LogAPI]) -> None:
        for number, log in enumerate(logs):
            topics = [topic.to_bytes(32) for topic in log.topics] + [None] * (len(_TOPICS) - len(log.topics))
            row = *position, number, log.address, log.data, *topics
            self._connection.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def find(
        self, first: int, last: int, addresses: Sequence[bytes], topics: Sequence[Sequence[bytes]]
    ) -> list[Log]:
        """In the chain's order. The address and each topic must be one of those given, if any are."""
        if len(topics) > len(_TOPICS):
            raise ValueError("a log has at most four topics")
        given = {"address": addresses} | dict(zip(_TOPICS, topics, strict=False))
        wanted = {column: given[column] for column in _BY_SELECTIVITY if given.get(column)}
        # SQLite keeps no statistics here, and might otherwise choose an index that matches nearly every block.
        index = f"INDEXED BY logs_by_{next(iter(wanted))}" if wanted else ""
        conditions = "".join(
            f" AND {column} IN ({', '.join('?' * len(one))})" for column, one in wanted.items()
        )
        rows = self._connection.execute(
            f"SELECT * FROM logs {index} WHERE block BETWEEN ? AND ?{conditions} ORDER BY block, number",
            (first, last, *(value for values in wanted.values() for value in values)),
        )
        return [
            Log(Position(block, block_hash, transaction), number, address, list(filter(None, found)), data)
            for block, block_hash, transaction, number, address, data, *found in rows
        ]
