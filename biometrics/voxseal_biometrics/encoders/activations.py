"""Calibrates post-training quantisation: the range of each layer's activations on speech."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.encoders.network import Network

_QUANTISED = re.compile(r"(bn1|bn2|\.\d+|tdnn|nonlinear2|linear_local|cam_layer|\.linear|out_nonlinear)$")
"""Finds the names of the modules whose outputs are quantised."""


def measure(network: Network, clips: Iterable[Samples]) -> dict[str, NDArray[np.float16]]:
    """Two rows of numbers for each channel, pooled over all `clips`, so that no voice can be read from them.

    `MODULE.peaks`: how far the module's output reaches below and above zero.
    `CONVOLUTION.input`: the mean of the convolution's input, and how often that is above zero.
    """
    peaks: dict[str, list[Tensor]] = defaultdict(list)
    inputs: dict[str, list[Tensor]] = defaultdict(list)

    def record(name: str, module: nn.Module, given: tuple[Tensor, ...], output: object) -> None:
        if _QUANTISED.search(name) and isinstance(output, Tensor):
            low, high = output[0].flatten(1).aminmax(dim=1)
            peaks[name].append(torch.stack([-low, high]))
        if isinstance(module, nn.Conv1d | nn.Conv2d):
            x = given[0][0].flatten(1)
            inputs[name].append(torch.stack([x.mean(1), (x > 0).float().mean(1)]))

    with ExitStack() as hooks, torch.inference_mode():
        for name, module in network.named_modules():
            hooks.enter_context(module.register_forward_hook(partial(record, name)))
        for clip in clips:
            network(torch.tensor(clip)[None])
    measured = {f"{name}.peaks": torch.stack(seen).amax(0) for name, seen in peaks.items()}
    measured |= {f"{name}.input": torch.stack(seen).mean(0) for name, seen in inputs.items()}
    return {name: rows.half().numpy() for name, rows in measured.items()}
