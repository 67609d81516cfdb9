"""Letting a job finish its other items when one of them fails."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class Failures(AbstractContextManager["Failures"]):
    """Holds back the errors of `deferred` blocks, and raises the first when its own block ends.

    It ends early once failing blocks have taken `patience` seconds in all, because when a server has stopped
    answering, every item waits out a timeout.
    """

    def __init__(self, patience: float = math.inf) -> None:
        self.first: Exception | None = None
        self._patience = patience

    @contextmanager
    def deferred(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except Exception as error:
            self.first = self.first or error
            self._patience -= time.monotonic() - started
            if self._patience <= 0:
                raise

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.first and kind is None:
            raise self.first
