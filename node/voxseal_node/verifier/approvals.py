"""The service's approval of weaker consent terms, for a holder who cannot pass the present check."""

from voxseal_node.protocol.consent import Factors, Grant
from voxseal_node.protocol.wire import Hash
from voxseal_node.storage.database import Connection

VALID_SECONDS = 86_400


def approve(
    connection: Connection,
    enrollment: Hash,
    nonce: int,
    waivers: Factors,
    strictness: int,
    limit: int,
    now: int,
) -> None:
    """Let the holder's next grant, within a day, have terms no weaker than these."""
    connection.run("DELETE FROM approvals WHERE enrollment = :id OR expiry < :now", id=enrollment, now=now)
    connection.run(
        "INSERT INTO approvals VALUES (:id, :nonce, :waivers, :strictness, :limit, :expiry)",
        id=enrollment,
        nonce=nonce,
        waivers=int(waivers),
        strictness=strictness,
        limit=limit,
        expiry=now + VALID_SECONDS,
    )


def is_approved(connection: Connection, grant: Grant, now: int) -> bool:
    sql = "SELECT * FROM approvals WHERE enrollment = :id AND nonce = :nonce AND expiry >= :now"
    row = connection.row(sql, id=grant.enrollment, nonce=grant.nonce, now=now)
    return row is not None and bool(
        not grant.waivers & ~row.waivers
        and grant.strictness >= row.strictness
        and grant.hourly_limit <= row.hourly_limit
    )
