"""The one loop behind everything that is trained by gradient.

All chance in a step comes from the run's seed, the step's number and the process's rank. So the weights and the
optimiser's moments are the whole state, and a run that was killed ends where an undisturbed one does.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from voxseal_biometrics.training.learning import processes
from voxseal_biometrics.training.learning.checkpoint import Checkpoint
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError

_WARM_UP = 0.1
_LONGEST_GRADIENT = 5.0
_VALIDATIONS = 5
_MOST_STEPS_UNVALIDATED = 2000


def optimise(
    module: nn.Module,
    loss: Callable[[np.random.Generator], Tensor],
    run: Run,
    *,
    name: str,
    steps: int,
    rate: float,
    validate: Callable[[], float] | None = None,
) -> None:
    """Minimise `loss` with AdamW, whose rate climbs to `rate` and falls along a cosine.

    `loss` draws a batch with the generator that it is given, moves it to `run.device`, and keeps no state outside
    `module`. `validate` returns an error on other speakers, for the curves. `name` names the files in the run's
    folder, so it is unique within a run. The module ends on the CPU, in evaluation mode.
    """
    processes.join(run.device)
    # Once glibc has freed a block this large, it keeps a step's memory for the next, which saves a quarter of the time.
    np.empty(31 << 20, np.uint8)
    module.to(run.device)
    learning = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learning, rate, fused=True)
    checkpoint = Checkpoint(module, optimiser, run, name=name, steps=steps, rate=rate)
    start = checkpoint.restore()
    every = min(math.ceil(steps / _VALIDATIONS), _MOST_STEPS_UNVALIDATED)
    quiet = not (run.progress and processes.leads())
    module.train()
    with trange(start, steps, desc=name, initial=start, total=steps, disable=quiet, mininterval=0.5) as bar:
        shown: dict[str, float] = {}
        for step in bar:
            optimiser.param_groups[0]["lr"] = rate * _schedule(step, steps)
            with seeded(run, name, step, processes.rank()) as random:
                shown["loss"] = _descend(learning, optimiser, lambda: loss(random))
            checkpoint.curves[step, 0] = shown["loss"]
            if validate and processes.leads() and (steps - 1 - step) % every == 0:
                with torch.no_grad():
                    module.eval()
                    checkpoint.curves[step, 1] = shown["validation"] = validate()
                    module.train()
            bar.set_postfix(shown, refresh=False)
            checkpoint.save_if_due(step + 1)
    processes.follow_leader(module)
    module.zero_grad()
    module.cpu().eval()


@contextmanager
def seeded(run: Run, name: str, *numbers: int) -> Iterator[np.random.Generator]:
    """A generator that the arguments alone decide. So is torch's own, until the block ends."""
    random = np.random.default_rng([run.seed % 2**64, zlib.crc32(name.encode()), *numbers])
    device, seed = torch.device(run.device), int(random.integers(2**63))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield random


def _descend(
    learning: list[nn.Parameter], optimiser: torch.optim.Optimizer, loss: Callable[[], Tensor]
) -> float:
    optimiser.zero_grad()
    with torch.enable_grad():
        value = loss()
        torch.autograd.backward(value)
    value = processes.average(learning, value.detach())
    if not (value + nn.utils.clip_grad_norm_(learning, _LONGEST_GRADIENT)).isfinite():
        raise InputError("training diverged: the loss or its gradient is not finite; lower the rate")
    optimiser.step()
    return value.item()


def _schedule(step: int, steps: int) -> float:
    return min(1, (step + 1) / (_WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
