"""What a module has learned, in a file that is whole or absent and cannot carry code."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from biometrics.errors import InputError


def state_bytes(module: nn.Module) -> bytes:
    # Copies, because the format refuses tensors that share memory.
    state = module.state_dict().items()
    return save({name: value.cpu().clone(memory_format=torch.contiguous_format) for name, value in state})


def write_state(module: nn.Module, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".partial")).write_bytes(state_bytes(module))
    draft.replace(path)


def read_state(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{path} is missing, damaged or of another recipe; train again, or copy it again"
        ) from error
