"""What was tried and what went wrong, and the caps under which each case runs."""

import resource
import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from testkit.environment import ROOT
from voxseal_errors import VoxsealError

HANG_SECONDS = 60
QUICK_SECONDS = 2
"""Of processor time, so that a busy machine changes nothing."""
MEMORY = 2**30
"""Beyond what the process has already."""


class Hang(BaseException):
    """Not an Exception, so that the code under test cannot swallow it."""


@dataclass
class Findings:
    cases: int = 0
    accepted: int = 0
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By kind and location."""

    def fault(self, kind: str, location: str) -> None:
        self.faults[kind, location] += 1

    def attempt(self, work: Callable[[], object], seconds: float = QUICK_SECONDS) -> BaseException | None:
        """Count one case. Returns what it raised."""
        self.cases += 1
        started, raised = time.process_time(), None
        try:
            with _deadline():
                work()
            self.accepted += 1
        except VoxsealError as error:
            raised = error
        except (Exception, Hang) as error:
            raised = error
            self.fault("hang" if isinstance(error, Hang) else "crash", _location_of(error))
        if time.process_time() - started > seconds:
            self.fault("slow", _location_of(raised) if raised else "accepted")
        return raised


@contextmanager
def memory_cap(room: int = MEMORY) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(Path("/proc/self/status").read_text().partition("VmData:")[2].split()[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


@contextmanager
def _deadline() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise Hang

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(HANG_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def own_frame(frames: list[str]) -> str:
    """The innermost that is not a library's."""
    own = [frame for frame in frames if frame.startswith(str(ROOT)) and "site-packages" not in frame]
    return (own or frames)[-1].removeprefix(f"{ROOT}/")


def _location_of(error: BaseException) -> str:
    frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__} at {own_frame(frames)}"
