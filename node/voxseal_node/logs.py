"""Structured logs, as JSON lines on standard error. They never name an enrollment or a caller."""

import logging
import sys
import traceback

import structlog

_logger = logging.getLogger("voxseal")
log = structlog.wrap_logger(
    _logger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.JSONRenderer(),
    ],
).bind()


def log_everything() -> None:
    """Otherwise only warnings and errors are written."""
    _logger.setLevel(logging.INFO)
    _logger.addHandler(logging.StreamHandler(sys.stderr))


def log_fault(error: Exception) -> None:
    """Where a bug struck, without its message or variables, which could hold audio or keys."""
    frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    log.error("fault", kind=type(error).__name__, frames=frames)
