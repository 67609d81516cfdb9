"""Hourly allowances for callers, counted in the database so that replicas share them."""

from hashlib import sha256

from voxseal_errors import TooManyRequestsError
from voxseal_node.durations import in_words
from voxseal_node.storage.database import Connection
from voxseal_node.transport.addresses import subscriber


def spend(
    connection: Connection, what: str, client: str, limit: int, now: int, *, about: str = "", cost: int = 1
) -> None:
    """Count `cost` of `what` against `client` in this clock hour, or refuse it. The last may overshoot."""
    name = sha256(f"{what} {subscriber(client)} {about} {now // 3600}".encode()).hexdigest()
    spent = connection.run(
        "INSERT INTO quotas VALUES (:name, :hour, :cost) ON CONFLICT (name)"
        " DO UPDATE SET used = quotas.used + :cost WHERE quotas.used < :limit",
        name=name,
        hour=now // 3600,
        cost=cost,
        limit=limit,
    )
    if not spent:
        wait = in_words(3600 - now % 3600)
        raise TooManyRequestsError(f"the limit is {limit} {what} an hour; try again in {wait}")


def forget_past(connection: Connection, now: int) -> None:
    connection.run("DELETE FROM quotas WHERE hour < :hour", hour=now // 3600)
