"""One attempt at a time for each holder, across all of a verifier's replicas.

Keepers count attempts separately, and a decision needs only four of five. Attempts that raced, reaching the
keepers in different orders, could therefore get a quarter more than the limits allow.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from voxseal_errors import TooManyRequestsError, UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.protocol.wire import Address

TURN_SECONDS = 20
"""Longer than any attempt takes. A turn lasts this long only if its replica dies."""
_PATIENCE_SECONDS = 5


@contextmanager
def turn_of(holder: Address, context: NodeContext) -> Iterator[None]:
    token, give_up = os.urandom(16).hex(), time.monotonic() + _PATIENCE_SECONDS
    while not _take(holder, token, context):
        if time.monotonic() > give_up:
            raise TooManyRequestsError(f"another attempt is in progress; try again in {TURN_SECONDS} s")
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(UnavailableError), context.database.connection() as connection:
            connection.run(
                "DELETE FROM turns WHERE holder = :holder AND token = :token", holder=holder, token=token
            )


def _take(holder: Address, token: str, context: NodeContext) -> bool:
    with context.database.connection() as connection:
        # A turn from the future was taken under a wrong clock, and must not block anyone until then.
        return (
            connection.run(
                "INSERT INTO turns VALUES (:holder, :token, :now) ON CONFLICT (holder)"
                " DO UPDATE SET token = :token, taken = :now WHERE abs(turns.taken - :now) > :seconds",
                holder=holder,
                token=token,
                now=context.clock(),
                seconds=TURN_SECONDS,
            )
            == 1
        )
