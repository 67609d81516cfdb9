"""What every encoder is in torch: a differentiable function from waveforms to unit vectors."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from voxseal_biometrics.encoders.features import FRAME, HOP, FilterBank


class Features(nn.Module):
    """Waveforms (batch, samples) to features (batch, frames, bands)."""

    basis: Tensor
    mel: Tensor

    def __init__(self, bank: FilterBank) -> None:
        super().__init__()
        self.bank = bank
        self.register_buffer("basis", torch.from_numpy(bank.basis), persistent=False)
        self.register_buffer("mel", torch.from_numpy(bank.mel), persistent=False)

    def forward(self, samples: Tensor) -> Tensor:
        # A spectrum spans more decades than half precision can hold.
        with torch.autocast(samples.device.type, enabled=False):
            energy = (samples.unfold(-1, FRAME, HOP) @ self.basis).square() @ self.mel
            return energy if self.bank.floor is None else energy.clamp_min(self.bank.floor).log()


class Network(nn.Module, ABC):
    """A speaker encoder. Its parameters are named as in the published checkpoint."""

    features: Features

    @abstractmethod
    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Unit vectors for 16 kHz waveforms, zero-padded beyond `lengths`. Padding changes no vector."""

    @classmethod
    def from_checkpoint(cls, path: Path) -> Self:
        """Load the weights, ready for inference, without running any code that the file may hold."""
        network = cls()
        safe = path.suffix == ".safetensors"
        checkpoint = load_file(path) if safe else torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(cls.state_in(checkpoint))
        return network.eval()

    @staticmethod
    def state_in(checkpoint: dict[str, Any]) -> dict[str, Any]:
        return checkpoint
