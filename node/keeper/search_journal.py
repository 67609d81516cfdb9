"""Searches in the table of attempts: one row each, numbered for the gallery, and who may read which."""

from node.database import Connection, Row
from node.keeper import journal
from node.protocol.attempts import Outcome
from node.protocol.lockout import RATE_SECONDS
from node.protocol.receipts import PAGE, ReadReceipts
from node.protocol.searches import Search, commit_to, gallery_id
from node.protocol.wire import NOTHING, Hash

_SEARCHES = "attempts a JOIN searches s ON s.attempt = a.attempt WHERE a.enrollment = :gallery"
_COVERED = """EXISTS (
    SELECT 1 FROM changes c WHERE c.enrollment = :member AND c.verifier = a.verifier AND c.expiry > s.expiry
    AND c.revision <= s.revision AND coalesce(c.ended, s.revision + 1) > s.revision
)"""

Readable = tuple[Hash, int, int]
"""A gallery, and the first and last numbers of its receipts that a member may read."""


def take_turn(connection: Connection, gallery: Hash, now: int) -> tuple[int, int]:
    """The next receipt number, and how many searches the last hour has had. Parallel searches queue here."""
    connection.lock(gallery)
    connection.raise_mark(gallery, number := connection.mark(gallery) + 1)
    sql = "SELECT count(*) FROM attempts WHERE enrollment = :gallery AND time > :hour"
    return number, connection.rows(sql, gallery=gallery, hour=now - RATE_SECONDS)[0][0]


def begin(connection: Connection, search: Search, digest: Hash, number: int, now: int) -> None:
    journal.add(
        connection,
        attempt=digest,
        check=digest,
        enrollment=search.gallery,
        number=number,
        verifier=search.verifier,
        action=NOTHING,
        time=now,
        factors=0,
        outcome=int(Outcome.UNFINISHED),
    )
    connection.run(
        "INSERT INTO searches VALUES (:digest, :search, :revision, :expiry, NULL)",
        digest=digest,
        search=search.model_dump_json(),
        revision=search.revision,
        expiry=search.expiry,
    )


def find(connection: Connection, digest: Hash) -> Search | None:
    row = connection.row("SELECT search FROM searches WHERE attempt = :digest", digest=digest)
    return Search.model_validate_json(row.search) if row else None


def member(connection: Connection, revision: int) -> Row | None:
    """Whoever joined by this change, with what this keeper knows of their fragment."""
    return connection.row(
        "SELECT c.enrollment, c.threshold, c.nonce, f.state, f.manifest, f.model, f.committee, r.nonce AS revoked"
        " FROM changes c LEFT JOIN fragments f ON f.enrollment = c.enrollment"
        " LEFT JOIN revocations r ON r.enrollment = c.enrollment AND r.verifier = c.verifier"
        " WHERE c.revision = :revision",
        revision=revision,
    )


def record_match(connection: Connection, search: Search, digest: Hash, found: Hash) -> None:
    connection.run("UPDATE searches SET found = :found WHERE attempt = :digest", found=found, digest=digest)
    action = commit_to(found, search.nonce)
    connection.run(
        "UPDATE attempts SET action = :action WHERE attempt = :digest", action=action, digest=digest
    )


def readable(connection: Connection, read: ReadReceipts) -> Readable | None:
    """From the first search that covered this member to the last, so that a gap between them shows.

    A consent alone is not enough, or anyone could watch a service's traffic by granting it one.
    """
    fragment = connection.row(
        "SELECT f.committee FROM fragments f JOIN changes c ON c.enrollment = f.enrollment"
        " AND c.manifest = f.manifest WHERE f.enrollment = :member AND f.witness = :verifier",
        member=read.enrollment,
        verifier=read.verifier,
    )
    if fragment is None:
        return None
    gallery = gallery_id(read.verifier, fragment.committee)
    sql = f"SELECT min(a.number), max(a.number) FROM {_SEARCHES} AND {_COVERED} AND a.time >= :since"
    ((first, last),) = connection.rows(sql, gallery=gallery, member=read.enrollment, since=read.since)
    return (gallery, first, last) if first else None


def page(connection: Connection, read: ReadReceipts, span: Readable, time: int, attempt: Hash) -> list[Row]:
    sql = f"""
        SELECT a.*, NOT {_COVERED} AS left_out, CASE WHEN s.found = :member THEN s.search END AS own_search
        FROM {_SEARCHES} AND a.number BETWEEN :first AND :last AND (a.time, a.attempt) > (:time, :attempt)
        AND a.time >= :time ORDER BY a.time, a.attempt LIMIT :page
    """
    values = dict(zip(("gallery", "first", "last"), span, strict=True))
    return list(connection.rows(sql, **values, member=read.enrollment, time=time, attempt=attempt, page=PAGE))
