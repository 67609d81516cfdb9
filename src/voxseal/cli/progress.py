"""Showing that a command is at work. Progress appears only when standard error is a terminal.

Work that can be counted gets a tqdm bar with `disable=None`, which follows the same rule.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

DELAY_SECONDS = 1.25
"""Early enough to show within 2 s, although loading a native library holds up every thread."""
_CLEAR_LINE = "\r\x1b[K"


class BusyIndicator:
    """Prints "Working ..." if a command stays silent, as during imports or the wait for a block."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None

    def start(self) -> None:
        if _at_terminal():
            self._timer = threading.Timer(DELAY_SECONDS, _print_busy)
            self._timer.daemon = True
            self._timer.start()

    def cancel(self) -> None:
        """Once this returns, the line is either written whole or never will be."""
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
            timer.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For the length of a prompt. The delay then begins again."""
        started = self._timer is not None
        self.cancel()
        yield
        if started:
            self.start()


busy_indicator = BusyIndicator()


def show_progress(step: str) -> None:
    """Name a slow step that cannot be counted."""
    busy_indicator.cancel()
    if _at_terminal():
        click.echo(f"{step} ...", err=True)


def _print_busy() -> None:
    # A bar may be on this line. It draws itself again on the next.
    click.echo(f"{_CLEAR_LINE}Working ...", err=True)


def _at_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
