"""A node as something that can be run: an application, and chores that repeat in the background."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from fastapi import FastAPI

from biometrics.errors import VoxsealError
from node.logs import log, log_fault
from node.serving.metrics import Metrics


class Service(Protocol):
    app: FastAPI
    metrics: Metrics
    chores: list[Callable[[], object]]

    def close(self) -> None: ...


def do_chores(service: Service) -> None:
    """One pass. Each chore picks up from what is stored, so a failure only delays it."""
    for chore in service.chores:
        try:
            chore()
        except Exception as error:
            service.metrics.failed_chores.labels(chore.__name__).inc()
            if isinstance(error, VoxsealError):
                log.warning("chore failed", chore=chore.__name__, reason=str(error))
            else:
                log_fault(error)


@contextmanager
def doing_chores(services: Sequence[Service], every: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            for service in services:
                do_chores(service)
            stop.wait(every)

    thread = threading.Thread(target=repeat, name="chores", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
