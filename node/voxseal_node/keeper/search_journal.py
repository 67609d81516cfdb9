"""Searches in the table of attempts: one row each, numbered for the gallery, and who may read which."""

from collections.abc import Sequence

from voxseal_node.keeper import journal
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.identification import SEARCH_SECONDS
from voxseal_node.protocol.lockout import RATE_SECONDS
from voxseal_node.protocol.receipts import PAGE, ReadReceipts
from voxseal_node.protocol.searches import Search, commit_to, gallery_id
from voxseal_node.protocol.wire import ZERO_HASH, Hash
from voxseal_node.storage.database import Connection, Row

_COVERED = """EXISTS (
    SELECT 1 FROM changes c WHERE c.enrollment = :member AND c.verifier = a.verifier AND c.expiry > s.expiry
    AND c.revision <= s.revision AND coalesce(c.ended, s.revision + 1) > s.revision
)"""

_SLACK = 60
"""Seconds by which a search's time may be out of step with its number."""


def take_turn(connection: Connection, gallery: Hash, now: int) -> tuple[int, int]:
    """The next receipt number, and how many searches the last hour has had. Parallel searches queue here."""
    connection.lock(gallery)
    connection.advance_cursor(gallery, number := connection.read_cursor(gallery) + 1)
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
        action=ZERO_HASH,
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


def page(connection: Connection, read: ReadReceipts, time: int, attempt: Hash) -> Sequence[Row]:
    """A member's next receipts: every number from their joining to their leaving, so that a gap shows.

    A consent alone is not enough, or anyone could watch a service's traffic by granting it one.
    """
    who = {"member": read.enrollment, "verifier": read.verifier}
    memberships = connection.rows(
        "SELECT c.committee, c.noticed, coalesce(e.noticed, c.expiry) AS until FROM changes c"
        " JOIN fragments f ON f.enrollment = c.enrollment AND f.manifest = c.manifest AND f.witness = c.verifier"
        " LEFT JOIN changes e ON e.revision = c.ended WHERE c.enrollment = :member AND c.verifier = :verifier",
        **who,
    )
    if not memberships:
        return []
    period = {
        "gallery": gallery_id(read.verifier, memberships[0].committee),
        "start": min(row.noticed for row in memberships) - _SLACK,
        # A search that reached other keepers before the member left may reach this one until it expires.
        "end": max(row.until for row in memberships) + 3 * SEARCH_SECONDS,
    }
    edge = "SELECT number FROM attempts WHERE enrollment = :gallery AND time BETWEEN :start AND :end ORDER BY"
    sql = f"""
        SELECT a.*, NOT {_COVERED} AS left_out, CASE WHEN s.found = :member THEN s.search END AS own_search
        FROM attempts a JOIN searches s ON s.attempt = a.attempt
        WHERE a.enrollment = :gallery AND a.time BETWEEN :earliest AND :end + {_SLACK}
        AND a.number BETWEEN ({edge} time, number LIMIT 1) AND ({edge} time DESC, number DESC LIMIT 1)
        AND (a.time, a.attempt) > (:time, :attempt) ORDER BY a.time, a.attempt LIMIT :page
    """
    earliest = max(time, int(period["start"]) - _SLACK)
    return connection.rows(sql, **who, **period, earliest=earliest, time=time, attempt=attempt, page=PAGE)
