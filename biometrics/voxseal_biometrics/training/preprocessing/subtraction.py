"""Spectral subtraction of steady noise, with Berouti's over-subtraction and floor."""

import numpy as np
import torch
from scipy.signal import windows
from torch import Tensor, nn

from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.framing import cut
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, constant, positions, quietest

_HALF = 256


class SpectralSubtraction(FrontEnd):
    """The noise is the mean spectrum of the quietest tenth of the clip. `floor` is a share of its power."""

    def __init__(self, inputs: int, *, strength: float = 2, floor: float = 0.05) -> None:
        super().__init__(inputs)
        waveform(inputs)
        within("strength", strength, 0, 10)
        within("floor", floor, 0, 1)
        self.strength, self.floor = strength, floor
        # Applied before and after the transform, the halves of this window overlap to exactly one.
        self.window = constant(np.sqrt(windows.hann(2 * _HALF, sym=False)))

    def forward(self, signal: Tensor) -> Tensor:
        padded = nn.functional.pad(signal, (0, 0, _HALF, 2 * _HALF))
        spectrum = torch.view_as_real(torch.fft.rfft(cut(padded, 2 * _HALF, _HALF) * self.window))
        power = spectrum[..., 0].square() + spectrum[..., 1].square()
        noise = self._noise(power)
        left = torch.maximum(power - self.strength * noise, torch.minimum(self.floor * noise, power))
        gain = ((left + FLOOR**2) / (power + FLOOR**2)).sqrt()
        frames = torch.fft.irfft(torch.view_as_complex(spectrum * gain[..., None]), 2 * _HALF) * self.window
        joined = (frames[:, 1:, :_HALF] + frames[:, :-1, _HALF:]).flatten(1)
        return torch.index_select(joined, 1, positions(signal))[..., None]

    @staticmethod
    def _noise(power: Tensor) -> Tensor:
        levels, now = power.sum(-1), positions(power)
        # The outer frames are partly padding, and would pass for the quietest.
        levels = torch.where((now == 0) | (now >= now[-1] - 1), torch.inf, levels)
        return quietest(levels, 0.1)[:, None] @ power
