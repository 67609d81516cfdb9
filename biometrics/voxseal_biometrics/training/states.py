"""What a module has learned, in a file that is whole or absent and cannot carry code."""

import os
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from voxseal_errors import InputError


def add_table(module: nn.Module, name: str, width: int) -> None:
    """A buffer with as many rows as fitting gives it, and so as many as a stored state has."""

    def resize(loading: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
        setattr(loading, name, torch.zeros(len(state.get(prefix + name, ())), width))

    module.register_buffer(name, torch.zeros(0, width))
    module.register_load_state_dict_pre_hook(resize)  # type: ignore[no-untyped-call]


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    # Copies, because the format refuses tensors that share memory.
    return save(
        {name: one.cpu().clone(memory_format=torch.contiguous_format) for name, one in tensors.items()}
    )


def state_bytes(module: nn.Module) -> bytes:
    return tensor_bytes(module.state_dict())


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_suffix(".partial")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def write_state(module: nn.Module, path: Path) -> None:
    write_whole(path, state_bytes(module))


def read_state(module: nn.Module, path: Path) -> None:
    unfit = InputError(
        f"{path} is missing, damaged or of another recipe; copy it again, or delete it and train"
    )
    try:
        state = load_file(path)
        # Torch would convert any other kind of number, and load any value.
        if _forms(state) != _forms(module.state_dict()) or not all(
            one.isfinite().all() for one in state.values()
        ):
            raise unfit
        module.load_state_dict(state)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise unfit from error


def _forms(state: Mapping[str, Tensor]) -> dict[str, tuple[torch.dtype, int]]:
    return {name: (tensor.dtype, tensor.ndim) for name, tensor in state.items()}
