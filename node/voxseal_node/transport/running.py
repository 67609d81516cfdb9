"""Running one keeper or verifier as a process of its own."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from prometheus_client import make_asgi_app

from voxseal_node.logs import log
from voxseal_node.transport.jobs import Service, running_jobs
from voxseal_node.transport.server import ListenOptions, serving

_JOB_SECONDS = 2


class _LibraryLog(logging.Handler):
    """Keeps every line JSON. A library's arguments could hold a request's values, so only its wording is kept."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "voxseal":
            wording = record.msg if isinstance(record.msg, str) else type(record.msg).__name__
            log.warning("library", name=record.name, wording=wording.strip())


@contextmanager
def run_service(
    start: Callable[[], Service], transport: ListenOptions, metrics_port: int | None
) -> Iterator[None]:
    """On leaving, it stops listening, finishes its requests and its job, and closes its databases."""
    logging.getLogger().addHandler(_LibraryLog(logging.WARNING))
    with ExitStack() as stack:
        # First, so that a refusal does not wait for a model.
        listener = stack.enter_context(transport.bind())
        service = stack.enter_context(closing(start()))
        if metrics_port is not None:
            local = ListenOptions(port=metrics_port)
            stack.enter_context(serving(make_asgi_app(service.metrics.registry), local.bind(), local))
        stack.enter_context(running_jobs([service], _JOB_SECONDS))
        stack.enter_context(serving(service.app, listener, transport))
        log.info("started", port=listener.getsockname()[1])
        yield
    log.info("stopped")
