"""Checkpoints and learning curves. NAME.checkpoint is a safetensors file, so it cannot carry code."""

import csv
import hashlib
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.serialisation import tensor_bytes, write_atomically
from voxseal_biometrics.training.trainer import distributed
from voxseal_errors import InputError

VERSION = 1
MIN_INTERVAL_SECONDS = 5.0
_MAX_TIME_SHARE = 0.03
_RESTART_ADVICE = "train into another folder, or delete that file to start again"


class Checkpoint:
    def __init__(
        self,
        module: nn.Module,
        optimiser: torch.optim.Optimizer,
        run: RunConfig,
        *,
        name: str,
        steps: int,
        rate: float,
    ) -> None:
        self.curves = torch.full((steps, 2), torch.nan)
        """Each step's loss and validation error."""
        self._module, self._optimiser = module, optimiser
        self._path = run.folder and run.folder / f"{name}.checkpoint"
        self._owns_file = distributed.is_main_process()
        shapes = {key: tuple(tensor.shape) for key, tensor in module.state_dict().items()}
        settings = repr((VERSION, run.seed, steps, float(rate), shapes)).encode()
        self._settings = torch.tensor(list(hashlib.sha256(settings).digest()), dtype=torch.uint8)
        self._due = time.monotonic() + MIN_INTERVAL_SECONDS

    def restore(self) -> int:
        """Give every process the main process's saved or initial state. Returns the number of steps done."""
        saved = self._path.read_bytes() if self._owns_file and self._path and self._path.exists() else None
        try:
            tensors = load(distributed.broadcast_bytes(self._serialised(0) if saved is None else saved))
        except SafetensorError:
            raise InputError(f"{self._path} is damaged; {_RESTART_ADVICE}") from None
        if not torch.equal(tensors.get("settings", self._settings[:0]), self._settings):
            raise InputError(f"{self._path} was made with another seed, recipe or version; {_RESTART_ADVICE}")
        self._module.load_state_dict(_with_prefix("module", tensors))
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in _with_prefix("optimiser", tensors).items():
            index, kind = key.split("/")
            parameter = self._optimiser.param_groups[0]["params"][int(index)]
            # The fused optimiser assumes that each moment has the same memory layout as its parameter.
            moments[int(index)][kind] = (
                tensor if kind == "step" else torch.empty_like(parameter).copy_(tensor)
            )
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
        self.curves = tensors["curves"]
        return int(tensors["done"])

    def save_if_due(self, done: int) -> None:
        """Save after the last step, and before it as often as takes a small share of the time."""
        began = time.monotonic()
        if not (self._path and self._owns_file) or (began < self._due and done < len(self.curves)):
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_curves(self.curves[:done].numpy(), self._path)
        write_atomically(self._path, self._serialised(done))
        self._due = began + max(MIN_INTERVAL_SECONDS, (time.monotonic() - began) / _MAX_TIME_SHARE)

    def _serialised(self, done: int) -> bytes:
        tensors = {"settings": self._settings, "done": torch.tensor(done), "curves": self.curves}
        tensors |= {f"module/{key}": tensor for key, tensor in self._module.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{kind}": tensor for kind, tensor in moments.items()}
        return tensor_bytes(tensors)


def _with_prefix(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{prefix}/")}


def write_curves(curves: NDArray[np.float32], checkpoint: Path) -> None:
    """Write NAME.csv and NAME.png from each step's loss and validation error (NaN if not validated)."""
    # Importing it takes most of a second, which a run without a folder is spared.
    from matplotlib.figure import Figure

    with checkpoint.with_suffix(".csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["step", "loss", "validation_error"])
        for step, (loss, error) in enumerate(curves, 1):
            table.writerow([step, f"{loss:.6g}", "" if np.isnan(error) else f"{error:.6g}"])

    steps, validated = np.arange(1, len(curves) + 1), ~np.isnan(curves[:, 1])
    figure = Figure(figsize=(7, 4))
    axes = figure.add_subplot(title=checkpoint.stem, xlabel="Step")
    axes.plot(steps, curves[:, 0], linewidth=0.8, color="C0")
    axes.set_ylabel("Training loss", color="C0")
    if validated.any():
        right_axes = axes.twinx()
        right_axes.plot(steps[validated], curves[validated, 1], "o-", color="C1")
        right_axes.set_ylabel("Validation error", color="C1")
    figure.savefig(checkpoint.with_suffix(".png"))
