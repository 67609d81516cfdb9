"""What every encoder is in torch: a differentiable function from waveforms to unit vectors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.encoders.state_dicts import read_state_dict
from voxseal_biometrics.features import FRAME, HOP, FilterBank

_LENGTH_STEP = RATE // 2
"""cuDNN plans each new shape afresh, so batches are padded to few lengths."""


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
    loss_parameters: ClassVar[tuple[str, ...]] = ()
    """What the published checkpoint holds besides the network's own weights."""

    @abstractmethod
    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Unit vectors for 16 kHz waveforms, zero-padded beyond `lengths`. Padding changes no vector."""

    @classmethod
    def from_checkpoint(cls, path: Path) -> Self:
        """Load the weights, ready for inference, without running any code that the file may hold."""
        network, state = cls(), read_state_dict(path)
        network.load_state_dict(
            {name: torch.tensor(value) for name, value in state.items() if name not in cls.loss_parameters}
        )
        return network.eval()


class BatchedEncoder:
    """Runs a network on a padded batch of clips, which is how CUDA is served."""

    def __init__(self, network: Network, device: str, *, half: bool) -> None:
        self._device = torch.device(device)
        self._network = network.to(self._device)
        self._half = half

    def __call__(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        samples = pad_sequence([torch.tensor(clip) for clip in clips], batch_first=True).to(self._device)
        samples = nn.functional.pad(samples, (0, -samples.shape[1] % _LENGTH_STEP))
        lengths = torch.tensor([len(clip) for clip in clips], device=self._device)
        with torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=self._half):
            return np.asarray(self._network(samples, lengths).cpu())
