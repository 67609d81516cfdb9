"""The training loop of everything that is fitted by gradient descent.

All randomness in a step comes from the run's seed, the step's number and the process's rank. So the weights and
the optimiser's moments are the whole state, and a resumed run ends exactly where an uninterrupted one does.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.trainer import distributed
from voxseal_biometrics.training.trainer.checkpoint import Checkpoint
from voxseal_errors import InputError

_WARM_UP_SHARE = 0.1
_MAX_GRADIENT_NORM = 5.0
_VALIDATIONS = 5
_MAX_VALIDATION_INTERVAL = 2000


def optimise(
    module: nn.Module,
    loss: Callable[[np.random.Generator], Tensor],
    run: RunConfig,
    *,
    name: str,
    steps: int,
    rate: float,
    validate: Callable[[], float] | None = None,
) -> None:
    """Minimise `loss` with AdamW. The learning rate warms up to `rate`, with cosine decay.

    `loss` samples a batch with the generator that it is given, moves it to `run.device`, and keeps no state
    outside `module`. `validate` returns the validation error, for the learning curves. `name` names the files in
    the run's directory, so it must be unique within a run. The module ends on the CPU, in evaluation mode.
    """
    distributed.initialise(run.device)
    # Freeing a block this large raises glibc's mmap threshold, so that steps reuse memory and take a quarter less time.
    np.empty(31 << 20, np.uint8)
    module.to(run.device)
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, rate, fused=True)
    checkpoint = Checkpoint(module, optimiser, run, name=name, steps=steps, rate=rate)
    start = checkpoint.restore()
    interval = min(math.ceil(steps / _VALIDATIONS), _MAX_VALIDATION_INTERVAL)
    quiet = not (run.progress and distributed.is_main_process())
    module.train()
    with trange(start, steps, desc=name, initial=start, total=steps, disable=quiet, mininterval=0.5) as bar:
        metrics: dict[str, float] = {}
        for step in bar:
            optimiser.param_groups[0]["lr"] = rate * _warm_up_cosine(step, steps)
            with seeded(run, name, step, distributed.rank()) as rng:
                metrics["loss"] = _step(parameters, optimiser, lambda: loss(rng))
            checkpoint.curves[step, 0] = metrics["loss"]
            if validate and distributed.is_main_process() and (steps - 1 - step) % interval == 0:
                with torch.no_grad():
                    module.eval()
                    checkpoint.curves[step, 1] = metrics["validation"] = validate()
                    module.train()
            bar.set_postfix(metrics, refresh=False)
            checkpoint.save_if_due(step + 1)
    distributed.broadcast_state(module)
    module.zero_grad()
    module.cpu().eval()


@contextmanager
def seeded(run: RunConfig, name: str, *numbers: int) -> Iterator[np.random.Generator]:
    """Yield a NumPy generator seeded by the arguments alone, and seed torch's likewise until the block ends."""
    rng = np.random.default_rng([run.seed % 2**64, zlib.crc32(name.encode()), *numbers])
    device, seed = torch.device(run.device), int(rng.integers(2**63))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield rng


def _step(
    parameters: list[nn.Parameter], optimiser: torch.optim.Optimizer, loss: Callable[[], Tensor]
) -> float:
    optimiser.zero_grad()
    with torch.enable_grad():
        value = loss()
        torch.autograd.backward(value)
    value = distributed.average_gradients(parameters, value.detach())
    if not (value + nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)).isfinite():
        raise InputError("training diverged: the loss or its gradient is not finite; lower the rate")
    optimiser.step()
    return value.item()


def _warm_up_cosine(step: int, steps: int) -> float:
    return min(1, (step + 1) / (_WARM_UP_SHARE * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
