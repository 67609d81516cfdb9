"""How far a keeper's clock has ever gone back between two of its searches or gallery changes.

A member's searches are found by their times, and must then run on in number, or an audit accuses the keeper.
"""

from voxseal_node.storage.database import Connection

_CURSOR = "greatest step back"
_LATEST = """
    SELECT (SELECT max(time) FROM attempts), (SELECT noticed FROM changes ORDER BY revision DESC LIMIT 1)
"""


def record(connection: Connection, now: int) -> None:
    """Call this before storing a search or a change that is dated `now`."""
    (times,) = connection.rows(_LATEST)
    if (step := max(time or 0 for time in times) - now) > 0:
        connection.advance_cursor(_CURSOR, step)


def seconds(connection: Connection) -> int:
    return connection.read_cursor(_CURSOR)
