"""The embedded chain's final time: the one by which keys are destroyed, and which a wrong clock cannot hurry.

One machine cannot tell a clock that is years fast from having been off for years. It can only measure how long
it has run. So each reading of the clock is carried forward by the running time since it was taken, and the
final time is the earliest that any reading from the last `PROBATION_HOURS` of running gives. A steady clock is
believed at once, and one that jumped ahead after that long.
"""

import sqlite3
import time

from voxseal_node.clock import Clock

PROBATION_HOURS = 30 * 24
_LONGEST_STEP = 60


class Stopwatch:
    """Seconds of running. Some systems count sleep in their monotonic time, so a long gap counts as a short one."""

    def __init__(self) -> None:
        self._seconds, self._last = 0.0, time.monotonic()

    def __call__(self) -> int:
        now = time.monotonic()
        self._seconds += min(now - self._last, _LONGEST_STEP)
        self._last = now
        return int(self._seconds)


class FinalTime:
    def __init__(self, connection: sqlite3.Connection, stopwatch: Clock, head_time: int) -> None:
        """The head's time is the first reading of a chain that has none."""
        self._connection = connection
        self._stopwatch = stopwatch
        # One row for each hour of running: the running time so far, and the least that the clock was ahead of it.
        connection.execute(
            "CREATE TABLE IF NOT EXISTS readings"
            " (hour INTEGER PRIMARY KEY, uptime INTEGER NOT NULL, ahead INTEGER NOT NULL)"
        )
        (uptime,) = connection.execute("SELECT max(uptime) FROM readings").fetchone()
        self._earlier_runs = (uptime or 0) - stopwatch()
        if uptime is None:
            self.record(head_time)

    def at(self, now: int) -> int:
        """Given what the clock reads."""
        uptime = self._uptime()
        sql = "SELECT min(ahead) FROM readings WHERE hour >= ?"
        (ahead,) = self._connection.execute(sql, (uptime // 3600 - PROBATION_HOURS,)).fetchone()
        return now if ahead is None else min(now, uptime + ahead)

    def record(self, now: int) -> None:
        """Store a reading, in the caller's transaction. Running time that a kill loses only delays the final time."""
        uptime = self._uptime()
        self._connection.execute(
            "INSERT INTO readings VALUES (?, ?, ?) ON CONFLICT (hour)"
            " DO UPDATE SET uptime = excluded.uptime, ahead = min(ahead, excluded.ahead)",
            (uptime // 3600, uptime, now - uptime),
        )

    def _uptime(self) -> int:
        return self._earlier_runs + self._stopwatch()
