"""Saves and loads state dicts as safetensors files, which are written atomically and cannot carry code."""

import os
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from voxseal_errors import InputError


def register_resizable_buffer(module: nn.Module, name: str, width: int) -> None:
    """A (rows, width) buffer whose number of rows is set by fitting, or by the state dict that is loaded."""

    def resize(loading: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
        setattr(loading, name, torch.zeros(len(state.get(prefix + name, ())), width))

    module.register_buffer(name, torch.zeros(0, width))
    module.register_load_state_dict_pre_hook(resize)  # type: ignore[no-untyped-call]


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    # Copies, because the format refuses tensors that share memory.
    return save(
        {name: tensor.cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    )


def state_bytes(module: nn.Module) -> bytes:
    return tensor_bytes(module.state_dict())


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (partial := path.with_suffix(".partial")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def save_state(module: nn.Module, path: Path) -> None:
    write_atomically(path, state_bytes(module))


def load_state(module: nn.Module, path: Path) -> None:
    invalid = InputError(
        f"{path} is missing, damaged or of another recipe; copy it again, or delete it and train"
    )
    try:
        state = load_file(path)
        # load_state_dict would silently convert another dtype, and accept NaN.
        if _dtypes_and_ranks(state) != _dtypes_and_ranks(module.state_dict()) or not all(
            tensor.isfinite().all() for tensor in state.values()
        ):
            raise invalid
        module.load_state_dict(state)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise invalid from error


def _dtypes_and_ranks(state: Mapping[str, Tensor]) -> dict[str, tuple[torch.dtype, int]]:
    return {name: (tensor.dtype, tensor.ndim) for name, tensor in state.items()}
