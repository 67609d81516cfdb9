"""Loading the user's own code, named on the command line as MODULE:FUNCTION. No data file can name any."""

import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxseal_errors import InputError, VoxsealError

if TYPE_CHECKING:
    from torch import nn


def find_function(name: str) -> Callable[..., Any]:
    """MODULE is installed, or lies in the working folder."""
    sys.path.append(str(Path.cwd()))
    try:
        function: object = pkgutil.resolve_name(name)
    except (ValueError, ImportError, AttributeError) as error:
        raise InputError(f"cannot find {name!r} ({error}); give MODULE:FUNCTION, such as mine:load") from None
    except Exception as error:
        raise _failed(f"importing {name}", error) from error
    if not callable(function):
        raise InputError(f"{name!r} is not a function; give MODULE:FUNCTION, such as mine:load")
    return function


def find_suspect(name: str) -> Callable[..., Any]:
    """A function that is given recordings. What it raises could quote them, so only its type and line are shown."""
    function = find_function(name)

    def ask(*arguments: object) -> Any:
        try:
            return function(*arguments)
        except VoxsealError:
            raise
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            raise InputError(
                f"{name} raised {type(error).__name__} at {frame.filename}:{frame.lineno}"
            ) from None

    return ask


def build_module(name: str) -> "nn.Module":
    """Call the function, which must return a torch module."""
    from torch import nn

    build = find_function(name)
    try:
        module = build()
    except Exception as error:
        raise _failed(name, error) from error
    if not isinstance(module, nn.Module):
        raise InputError(
            f"{name} returned a {type(module).__name__}; return a torch.nn.Module with its weights"
        )
    return module


def _failed(what: str, error: Exception) -> InputError:
    """The user's code has been given no audio or key yet, so its own message is safe to repeat."""
    return InputError(f"{what} failed ({type(error).__name__}: {error})")
