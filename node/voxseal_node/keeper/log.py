"""A keeper's receipt log: sealing receipts into it, anchoring its head, and proving them to their readers."""

import os
import threading
from typing import Any

from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.keeper import journal, search_journal, tree
from voxseal_node.logs import log
from voxseal_node.protocol import merkle
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.receipts import (
    MAX_AUDIT_SECONDS,
    PAGE,
    Entry,
    Page,
    Query,
    Receipt,
    SignedPage,
    SignedQuery,
    statement_digest,
)
from voxseal_node.protocol.searches import Search
from voxseal_node.protocol.wire import ZERO_HASH, from_hex, to_hex
from voxseal_node.storage.database import Connection, Row

PADDING = 64
"""Each head adds random leaves up to a multiple of this, so the chain shows no count finer than that."""
_BATCH = 2000
_RECEIPT_COLUMNS = [name for name in Receipt.model_fields if name != "keeper"]


class ReceiptLog:
    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._anchoring = threading.Lock()

    def anchor(self) -> None:
        """Anchor one head in each period, whether or not anyone signed in."""
        context = self._context
        period = context.clock() // context.network.anchor_seconds
        with self._anchoring:
            with context.database.connection() as connection:
                due = connection.read_cursor("anchored period") < period
            if not due or context.sender.is_pending("anchor"):
                return
            context.require_ready()  # A wrong clock would abort attempts, and mark a future period as done.
            epoch = self._epoch()
            size, root = self._seal()
            context.sender.send(context.ledger.anchor_call(epoch, size, root), "anchor")
            with context.database.connection() as connection:
                connection.advance_cursor("anchored period", period)

    def read_receipts(self, signed: SignedQuery) -> SignedPage:
        """A page of an enrollment's receipts for its holder, or of a verifier's for it, with their proofs."""
        context, query, now = self._context, signed.query, self._context.clock()
        read = query.read
        reader = (
            read.verifier
            if read.enrollment == ZERO_HASH
            else context.ledger.enrollment(read.enrollment).holder
        )
        if not now <= read.deadline <= now + MAX_AUDIT_SECONDS:
            raise NotAuthorisedError(
                f"a request for receipts must expire within {MAX_AUDIT_SECONDS} s from now"
            )
        if not context.ledger.is_signed_by(reader, read.digest(context.domain), signed.signature):
            raise NotAuthorisedError(
                "receipts are read only by their holder, or by the verifier that they name"
            )
        if query.heads > context.ledger.head_count(context.address):
            # A page that could prove nothing about a future head would later look like a fork.
            raise UnavailableError("this keeper has not anchored that many heads; try again")
        epoch = self._epoch()
        with context.database.transaction(snapshot=True) as connection:
            rows = _select(connection, query)
            size = query.size if query.size <= tree.size(connection) else 0
            sealed = [row for row in rows if row.leaf is not None and row.leaf < size]
            inclusion = tree.proofs(connection, [merkle.inclusion_path(row.leaf, size) for row in sealed])
            paths = [merkle.consistency_path(old, size) if 0 < old <= size else [] for old in query.earlier]
            consistency = tuple(tree.proofs(connection, paths))
        proved = {
            row.attempt: {"leaf": row.leaf, "proof": p} for row, p in zip(sealed, inclusion, strict=True)
        }
        entries = tuple(
            Entry(
                receipt=self._receipt(row),
                **proved.get(row.attempt, {}),
                **_part_in(row) if read.is_of_searches else {},
            )
            for row in rows
        )
        page = Page(
            query=query,
            anchors=context.ledger.anchors.address,
            time=now,
            epoch=epoch,
            entries=entries,
            consistency=consistency,
        ).model_dump_json()
        return SignedPage(page=page, signature=context.key.sign(statement_digest(page, context.domain)))

    def _epoch(self) -> int:
        """Declare a new epoch if this log does not extend the last head on chain, as after a restore."""
        context = self._context
        count = context.ledger.head_count(context.address)
        heads = context.ledger.heads(context.address, max(count - 1, 0), 1)
        with context.database.connection() as connection:
            for head in heads:
                extends = (
                    head.size <= tree.size(connection)
                    and to_hex(tree.root(connection, head.size)) == head.root
                )
                epoch = connection.read_cursor("epoch")
                if head.epoch > epoch or (head.epoch == epoch and not extends):
                    log.warning("the log is behind its anchors", epoch=head.epoch + 1)
                    connection.advance_cursor("epoch", head.epoch + 1)
            return connection.read_cursor("epoch")

    def _seal(self) -> tuple[int, bytes]:
        """Append every finished receipt, then padding. Returns the new size and root."""
        context, now = self._context, self._context.clock()
        with context.database.connection() as connection:
            journal.abort_expired(connection, now)
        while True:
            with context.database.transaction() as connection:
                connection.lock("log size")
                rows = connection.rows(
                    f"SELECT * FROM attempts WHERE leaf IS NULL AND outcome <> {Outcome.UNFINISHED}"
                    " ORDER BY time LIMIT :batch",
                    batch=_BATCH,
                )
                size = tree.size(connection)
                connection.run_many(
                    "UPDATE attempts SET leaf = :leaf WHERE attempt = :attempt",
                    [{"leaf": leaf, "attempt": row.attempt} for leaf, row in enumerate(rows, size)],
                )
                leaves = [from_hex(self._receipt(row).digest(context.domain)) for row in rows]
                if last := len(rows) < _BATCH:
                    leaves += [os.urandom(32) for _ in range(PADDING - (size + len(rows)) % PADDING)]
                tree.append(connection, leaves)
                if last:
                    return size + len(leaves), tree.root(connection, size + len(leaves))

    def _receipt(self, row: Row) -> Receipt:
        return Receipt(
            keeper=self._context.address, **{name: getattr(row, name) for name in _RECEIPT_COLUMNS}
        )


def _part_in(search: Row) -> dict[str, Any]:
    opening = Search.model_validate_json(search.own_search).nonce if search.own_search else None
    return {"left_out": bool(search.left_out), "opening": opening}


def _select(connection: Connection, query: Query) -> list[Row]:
    read = query.read
    time, attempt = max(query.after, (read.since, ZERO_HASH))
    if read.is_of_searches:
        return list(search_journal.page(connection, read, time, attempt))
    subject = "verifier" if read.enrollment == ZERO_HASH else "enrollment"
    sql = f"""
        SELECT * FROM attempts WHERE {subject} = :subject AND (time, attempt) > (:time, :attempt)
        ORDER BY time, attempt LIMIT :page
    """
    return list(connection.rows(sql, subject=getattr(read, subject), time=time, attempt=attempt, page=PAGE))
