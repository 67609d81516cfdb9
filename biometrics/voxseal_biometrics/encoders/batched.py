"""An encoder in torch, a padded batch at a time: how CUDA is served."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.encoders.network import Network

_LENGTH_STEP = RATE // 2
"""cuDNN plans each new shape afresh, so batches are padded to few lengths."""


class BatchedEncoder:
    def __init__(self, network: Network, device: str, *, half: bool) -> None:
        self._device = torch.device(device)
        self._network = network.to(self._device)
        self._half = half

    def __call__(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        samples = pad_sequence([torch.tensor(clip) for clip in clips], batch_first=True).to(self._device)
        samples = torch.nn.functional.pad(samples, (0, -samples.shape[1] % _LENGTH_STEP))
        lengths = torch.tensor([len(clip) for clip in clips], device=self._device)
        with torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=self._half):
            return np.asarray(self._network(samples, lengths).cpu())
