"""Data-parallel training in the processes that `torchrun` starts, on one machine or many.

Each process samples its own batches, and their gradients are averaged. Only the main process (rank 0) reads and
writes the run's directory, so the machines need no shared disk. In a single process, nothing is exchanged.
"""

import atexit
import os
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, distributed, nn

from voxseal_errors import InputError


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def is_main_process() -> bool:
    return rank() == 0


def require_gpu_per_process(device: str) -> None:
    """NCCL cannot join two processes on one GPU."""
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    gpus = torch.cuda.device_count() if device == "cuda" else 1
    if device != "cpu" and processes > gpus:
        raise InputError(
            f"{processes} processes need a GPU each, and {device} gives them {gpus}; "
            "start fewer, or choose the device cuda or cpu",
            hint="torchrun's --nproc-per-node sets how many start",
        )


def initialise(device: str) -> None:
    """Join the process group, and make the device "cuda" mean this process's own GPU."""
    cuda = torch.device(device).type == "cuda"
    if cuda:
        index = torch.device(device).index
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) if index is None else index)
    if world_size() > 1 and not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo")
        atexit.register(distributed.destroy_process_group)


def broadcast_bytes(content: bytes) -> bytes:
    """The main process's `content`, in every process. Torch's own call for this would unpickle what it receives."""
    if world_size() == 1:
        return content
    size = torch.tensor(len(content))
    distributed.broadcast(size, 0)
    received = np.frombuffer(content, np.uint8).copy() if is_main_process() else np.empty(int(size), np.uint8)
    distributed.broadcast(torch.from_numpy(received), 0)
    return received.tobytes()


def broadcast_state(module: nn.Module) -> None:
    """Copy the main process's parameters and buffers to every other."""
    if world_size() > 1:
        for tensor in module.state_dict().values():
            received = tensor.contiguous()
            distributed.broadcast(received, 0)
            tensor.copy_(received)


def average_gradients(parameters: Sequence[nn.Parameter], loss: Tensor) -> Tensor:
    """Replace each gradient by its mean over the processes, in one exchange, and return the mean loss."""
    if world_size() == 1:
        return loss
    gradients = [
        torch.zeros_like(parameter) if parameter.grad is None else parameter.grad for parameter in parameters
    ]
    flat = torch.cat([tensor.flatten() for tensor in (*gradients, loss)])
    distributed.all_reduce(flat)
    *means, loss = torch.split(flat / world_size(), [*(parameter.numel() for parameter in parameters), 1])
    for parameter, gradient, mean in zip(parameters, gradients, means, strict=True):
        parameter.grad = gradient.copy_(mean.view(gradient.shape))
    return loss[0]
