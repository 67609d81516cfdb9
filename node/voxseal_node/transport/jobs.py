"""A node as something that can be run: an application, and jobs that repeat in the background."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from fastapi import FastAPI

from voxseal_errors import VoxsealError
from voxseal_node.logs import log, log_fault
from voxseal_node.transport.metrics import Metrics

Jobs = dict[str, Callable[[], object]]
"""By the name that labels each one's failures in the metrics."""


class Service(Protocol):
    app: FastAPI
    metrics: Metrics
    jobs: Jobs

    def close(self) -> None: ...


def run_jobs(service: Service) -> None:
    """One pass. Each job picks up from what is stored, so a failure only delays it."""
    for name, job in service.jobs.items():
        try:
            job()
        except Exception as error:
            service.metrics.failed_jobs.labels(name).inc()
            if isinstance(error, VoxsealError):
                log.warning("chore failed", chore=name, reason=str(error))
            else:
                log_fault(error)


@contextmanager
def running_jobs(services: Sequence[Service], every: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            for service in services:
                run_jobs(service)
            stop.wait(every)

    thread = threading.Thread(target=repeat, name="jobs", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
