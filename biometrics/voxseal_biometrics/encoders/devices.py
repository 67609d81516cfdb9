"""Chooses where an encoder runs."""

import ctypes
import re
import sys
from pathlib import Path

from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.encoders.batching import Batcher, Encode
from voxseal_biometrics.encoders.cpu import CpuEncoder
from voxseal_biometrics.pack import IMPORTED, Pack
from voxseal_errors import InputError, UnavailableError


def choose_device(device: str) -> str:
    """The CPU, or a CUDA device that exists."""
    if device == "auto":
        return "cuda" if _cuda_devices() else "cpu"
    if device == "cpu":
        return device
    if not (cuda := re.fullmatch(r"cuda(?::(\d+))?", device)):
        raise InputError(f"there is no device {device!r}; choose auto, cpu, cuda or cuda:N")
    if int(cuda[1] or 0) >= _cuda_devices():
        raise UnavailableError(f"torch finds no {device} device here; choose the device auto or cpu")
    return device


def open_encoder(pack: Pack, checkpoint: Path, device: str, threads: int) -> Encode:
    # An imported model has no torch code here, so only ONNX Runtime can serve it.
    if device == "cpu" or pack.description.encoder == IMPORTED:
        return CpuEncoder(pack, checkpoint, threads)
    from voxseal_biometrics.encoders.batched import BatchedEncoder

    return Batcher(BatchedEncoder(ENCODERS[pack.description.encoder].network(checkpoint), device, half=True))


def _cuda_devices() -> int:
    # Importing torch takes seconds. Without NVIDIA's driver there is nothing to ask it.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
