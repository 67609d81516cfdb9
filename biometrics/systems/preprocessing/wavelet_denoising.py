"""Donoho and Johnstone's wavelet shrinkage: soft thresholding at the universal threshold."""

import pywt
import torch
from scipy.special import ndtri
from torch import Tensor, nn

from biometrics.errors import InputError
from biometrics.systems.parts import FrontEnd
from biometrics.systems.preprocessing.checks import waveform, within
from biometrics.systems.preprocessing.tensors import constant, positions

_MEDIAN_MAGNITUDE = float(ndtri(0.75))
"""Of Gaussian noise with unit variance."""


def named_wavelet(name: str) -> pywt.Wavelet:
    if name not in pywt.wavelist(kind="discrete"):
        raise InputError(
            f"there is no wavelet called {name!r}; choose one of PyWavelets', such as db4 or sym8"
        )
    return pywt.Wavelet(name)


class WaveletDenoising(FrontEnd):
    """The noise is taken as white, and measured in the finest details. `strength` scales the threshold."""

    def __init__(self, inputs: int, *, wavelet: str = "sym8", levels: int = 4, strength: float = 1) -> None:
        super().__init__(inputs)
        waveform(inputs)
        within("levels", levels, 1, 8)
        within("strength", strength, 0, 10)
        filters = named_wavelet(wavelet)
        self.levels, self.strength, self.overlap = levels, strength, filters.dec_len - 2
        self.analysis = constant([[filters.dec_lo[::-1]], [filters.dec_hi[::-1]]])
        self.synthesis = constant([[filters.rec_lo], [filters.rec_hi]])

    def forward(self, signal: Tensor) -> Tensor:
        smooth, steps = signal.transpose(1, 2), []
        for _ in range(self.levels):
            padded = nn.functional.pad(smooth, (self.overlap, self.overlap + 1))
            halves = nn.functional.conv1d(padded, self.analysis, stride=2)
            steps.append((positions(smooth[:, 0]) + self.overlap, halves[:, 1:]))
            smooth = halves[:, :1]
        samples = positions(signal)[-1] + 1.0
        limit = self.strength * _noise(steps[0][1]) * (2 * samples.log()).sqrt()
        for kept, detail in reversed(steps):
            halves = torch.cat([smooth, detail.sign() * (detail.abs() - limit).relu()], 1)
            smooth = nn.functional.conv_transpose1d(halves, self.synthesis, stride=2).index_select(2, kept)
        return smooth.transpose(1, 2)


def _noise(detail: Tensor) -> Tensor:
    """Its deviation, from the median magnitude, which the few large coefficients of speech do not move."""
    middle = positions(detail[:, 0])[-1:] // 2
    return detail.abs().sort(2).values.index_select(2, middle) / _MEDIAN_MAGNITUDE
