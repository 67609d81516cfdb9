"""Time, passed in so that tests can move it. A clock may be wrong, and go back when it is put right."""

import time
from collections.abc import Callable

Clock = Callable[[], int]

CLOCK_SLACK = 240
"""Two nodes that both accept the chain's head as fresh have clocks at most this far apart.

So a record that is dated further ahead than this was made under a clock that was wrong, then or now.
"""


def system_clock() -> int:
    return int(time.time())
