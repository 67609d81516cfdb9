"""The state of one optimisation, kept as NAME.checkpoint in safetensors' format, which holds no code."""

import hashlib
import time
from collections import defaultdict

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from voxseal_biometrics.training.learning import processes
from voxseal_biometrics.training.learning.curves import write_curves
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.states import tensor_bytes, write_whole
from voxseal_errors import InputError

VERSION = 1
LEAST_SECONDS_APART = 5.0
_SHARE_OF_TIME = 0.03
_AFRESH = "train into another folder, or delete that file to start again"


class Checkpoint:
    def __init__(
        self,
        module: nn.Module,
        optimiser: torch.optim.Optimizer,
        run: Run,
        *,
        name: str,
        steps: int,
        rate: float,
    ) -> None:
        self.curves = torch.full((steps, 2), torch.nan)
        """Each step's loss and validation error."""
        self._module, self._optimiser = module, optimiser
        self._path = run.folder and run.folder / f"{name}.checkpoint"
        shapes = {key: tuple(tensor.shape) for key, tensor in module.state_dict().items()}
        settings = repr((VERSION, run.seed, steps, float(rate), shapes)).encode()
        self._settings = torch.tensor(list(hashlib.sha256(settings).digest()), dtype=torch.uint8)
        self._due = time.monotonic() + LEAST_SECONDS_APART

    def restore(self) -> int:
        """Put every process in the leader's saved state, or in its initial one, and return the steps done."""
        saved = self._path.read_bytes() if processes.leads() and self._path and self._path.exists() else None
        try:
            tensors = load(processes.from_leader(self._serialised(0) if saved is None else saved))
        except SafetensorError:
            raise InputError(f"{self._path} is damaged; {_AFRESH}") from None
        if not torch.equal(tensors.get("settings", self._settings[:0]), self._settings):
            raise InputError(f"{self._path} was made with another seed, recipe or version; {_AFRESH}")
        self._module.load_state_dict(_under("module", tensors))
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in _under("optimiser", tensors).items():
            place, kind = key.split("/")
            parameter = self._optimiser.param_groups[0]["params"][int(place)]
            # The fused optimiser takes a moment to lie in memory as its parameter does.
            moments[int(place)][kind] = (
                tensor if kind == "step" else torch.empty_like(parameter).copy_(tensor)
            )
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
        self.curves = tensors["curves"]
        return int(tensors["done"])

    def save_if_due(self, done: int) -> None:
        """After the last step, and before it as often as costs little."""
        began = time.monotonic()
        if not (self._path and processes.leads()) or (began < self._due and done < len(self.curves)):
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_curves(self.curves[:done].numpy(), self._path)
        write_whole(self._path, self._serialised(done))
        self._due = began + max(LEAST_SECONDS_APART, (time.monotonic() - began) / _SHARE_OF_TIME)

    def _serialised(self, done: int) -> bytes:
        tensors = {"settings": self._settings, "done": torch.tensor(done), "curves": self.curves}
        tensors |= {f"module/{key}": tensor for key, tensor in self._module.state_dict().items()}
        for place, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{place}/{kind}": tensor for kind, tensor in moments.items()}
        return tensor_bytes(tensors)


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{prefix}/")}
