"""The command's exit statuses, and which one each failure gets.

Scripts read status 1 as "rejected", and both Python and click exit with 1 when something goes wrong. So every
failure, foreseen or not, is caught here and given another status.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import NoReturn

import click
from click.exceptions import Exit

from voxseal._internal.storage_errors import storage_errors
from voxseal.cli.output import describe, show, tell, wants_json
from voxseal_errors import InputError, NotAuthorisedError, UnavailableError, VoxsealError

_TRAIN_EXTRA = ("torch", "onnxscript", "onnx_ir")


class ExitStatus(IntEnum):
    OK = 0
    REJECTED = 1
    UNUSABLE_INPUT = 2
    NOT_AUTHORISED = 3
    UNAVAILABLE = 4
    INTERNAL_ERROR = 70  # EX_SOFTWARE in sysexits.h.
    INTERRUPTED = 130  # These two are what a shell reports for SIGINT and SIGPIPE.
    BROKEN_PIPE = 141


def exit_with(status: ExitStatus) -> NoReturn:
    raise Exit(int(status))


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Report whatever the block raises, and exit with its status."""
    try:
        with storage_errors(), _missing_extra_errors():
            yield
    except Exit:
        raise
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        exit_with(ExitStatus.UNUSABLE_INPUT)
    except (KeyboardInterrupt, click.Abort):
        exit_with(ExitStatus.INTERRUPTED)
    except BrokenPipeError:
        exit_with(ExitStatus.BROKEN_PIPE)
    except InputError as error:
        _fail(ExitStatus.UNUSABLE_INPUT, "unusable input", describe(error))
    except NotAuthorisedError as error:
        _fail(ExitStatus.NOT_AUTHORISED, "not authorised", describe(error))
    except VoxsealError as error:
        _fail(ExitStatus.UNAVAILABLE, "unavailable", describe(error))
    except BaseException as error:  # Including a library's own sys.exit(1).
        _fail(ExitStatus.INTERNAL_ERROR, "internal error", _locate(error))


@contextmanager
def _missing_extra_errors() -> Iterator[None]:
    """The base install leaves out torch and its ONNX exporter."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _TRAIN_EXTRA:
            raise
        raise UnavailableError(
            f"this command needs {package}; in your clone of Voxseal, run: pip install '.[train]'"
        ) from None


def _fail(status: ExitStatus, kind: str, message: str) -> NoReturn:
    with suppress(OSError):  # The output may be on the disk that is full.
        tell(f"{kind}: {message}")
        if wants_json():
            show({"error": kind, "message": message}, "")
    exit_with(status)


def _locate(error: BaseException) -> str:
    """The exception's type and where it was raised, without its message, which could hold audio or keys."""
    frames = [f"  {frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return "\n".join([f"unexpected {type(error).__name__}; please report it with these lines", *frames])
