"""Code that the user names on the command line as MODULE:FUNCTION. Nothing in a file ever names any."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from voxseal_errors import InputError


def find_function(name: str) -> Callable[..., Any]:
    """MODULE is installed, or lies in the working folder."""
    sys.path.append(str(Path.cwd()))
    try:
        function: object = pkgutil.resolve_name(name)
    except (ValueError, ImportError, AttributeError) as error:
        raise InputError(f"cannot find {name!r} ({error}); give MODULE:FUNCTION, such as mine:load") from None
    if not callable(function):
        raise InputError(f"{name!r} is not a function; give MODULE:FUNCTION, such as mine:load")
    return function


def build_module(name: str) -> nn.Module:
    if not isinstance(module := find_function(name)(), nn.Module):
        raise InputError(
            f"{name} returned a {type(module).__name__}; return a torch.nn.Module with its weights"
        )
    return module
