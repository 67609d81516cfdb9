"""Turning a failure of the file system or of SQLite into one of Voxseal's own errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from voxseal_errors import InputError, UnavailableError


@contextmanager
def storage_errors() -> Iterator[None]:
    """Use it, as a block or a decorator, around whatever touches the home or the cache.

    Only the path and the system's name for the failure are repeated: an exception's own text could quote data.
    """
    try:
        yield
    except BrokenPipeError:
        raise  # The reader of our output has gone, which says nothing about storage.
    except OSError as error:
        reason = error.strerror or type(error).__name__
        if error.filename is None:
            raise UnavailableError(f"reading or writing failed: {reason}") from None
        raise InputError(f"cannot use {error.filename}: {reason}") from None
    except sqlite3.Error as error:
        reason = getattr(error, "sqlite_errorname", type(error).__name__)
        raise UnavailableError(f"a database failed ({reason}); check its folder and disk") from None
