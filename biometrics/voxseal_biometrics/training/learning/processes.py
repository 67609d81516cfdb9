"""Training in several processes, on one machine or many, as `torchrun` starts them.

Each draws batches of its own, and their gradients are averaged. Only the leader reads and writes the run's folder,
so the machines need no shared disk. In a process started any other way, all of this does nothing.
"""

import atexit
import os
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, distributed, nn

from voxseal_errors import InputError


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def leads() -> bool:
    return rank() == 0


def require_own_gpu(device: str) -> None:
    """NCCL cannot join two processes on one GPU."""
    here, gpus = (
        int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        torch.cuda.device_count() if device == "cuda" else 1,
    )
    if device != "cpu" and here > gpus:
        raise InputError(
            f"{here} processes need a GPU each, and {device} gives them {gpus}; "
            "lower --nproc-per-node, or choose the device cuda or cpu"
        )


def join(device: str) -> None:
    """Meet the other processes, and make the device "cuda" mean this one's own GPU."""
    cuda = torch.device(device).type == "cuda"
    if cuda:
        named = torch.device(device).index
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) if named is None else named)
    if count() > 1 and not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo")
        atexit.register(distributed.destroy_process_group)


def from_leader(content: bytes) -> bytes:
    """The leader's `content`, in every process. Torch's own call for this would unpickle what it receives."""
    if count() == 1:
        return content
    size = torch.tensor(len(content))
    distributed.broadcast(size, 0)
    received = np.frombuffer(content, np.uint8).copy() if leads() else np.empty(int(size), np.uint8)
    distributed.broadcast(torch.from_numpy(received), 0)
    return received.tobytes()


def follow_leader(module: nn.Module) -> None:
    if count() > 1:
        for tensor in module.state_dict().values():
            received = tensor.contiguous()
            distributed.broadcast(received, 0)
            tensor.copy_(received)


def average(parameters: Sequence[nn.Parameter], loss: Tensor) -> Tensor:
    """Replace each gradient by its mean over the processes, in one exchange, and return the mean loss."""
    if count() == 1:
        return loss
    gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in parameters]
    flat = torch.cat([tensor.flatten() for tensor in (*gradients, loss)])
    distributed.all_reduce(flat)
    *means, loss = torch.split(flat / count(), [*(one.numel() for one in parameters), 1])
    for parameter, gradient, mean in zip(parameters, gradients, means, strict=True):
        parameter.grad = gradient.copy_(mean.view(gradient.shape))
    return loss[0]
