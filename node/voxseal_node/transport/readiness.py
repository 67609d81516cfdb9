"""Anyone may ask whether a node is ready, and finding out costs a call to the chain, often a metered one."""

import threading
import time
from collections.abc import Callable

from voxseal_errors import UnavailableError
from voxseal_node.transport.endpoints import Ready

SHARED_SECONDS = 1


class Readiness:
    """One look at a time, whose result stands for a second, however many ask."""

    def __init__(self, look: Callable[[], Ready], clock: Callable[[], float] = time.monotonic) -> None:
        self._look = look
        self._clock = clock
        self._lock = threading.Lock()
        self._until = float("-inf")
        self._result: Ready | str = ""

    def __call__(self) -> Ready:
        with self._lock:
            if self._clock() >= self._until:
                try:
                    self._result = self._look()
                except UnavailableError as error:
                    self._result = str(error)
                self._until = self._clock() + SHARED_SECONDS
            result = self._result
        if isinstance(result, str):
            raise UnavailableError(result)
        return result
