"""Telling the person at the terminal that a command which has said nothing yet is at work.

Imports, a model's loading and the wait for a block have no steps to count, so no bar can cover them.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

SECONDS = 1.25
"""Early enough to show within 2 s, although loading a native library holds up every thread."""
_CLEAR_LINE = "\r\x1b[K"


class Notice:
    def __init__(self) -> None:
        self._timer: threading.Timer | None = None

    def start(self) -> None:
        self._timer = threading.Timer(SECONDS, _write)
        self._timer.daemon = True
        self._timer.start()

    def cancel(self) -> None:
        """Once this returns, the notice is either written whole or never will be."""
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
            timer.join()

    @contextmanager
    def held(self) -> Iterator[None]:
        """While the person is asked something. The wait then begins again."""
        started = self._timer is not None
        self.cancel()
        yield
        if started:
            self.start()


def _write() -> None:
    # A bar may be on this line. It draws itself again on the next.
    click.echo(f"{_CLEAR_LINE if sys.stderr.isatty() else ''}Working ...", err=True)


notice = Notice()
