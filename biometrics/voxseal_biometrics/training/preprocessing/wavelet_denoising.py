"""Donoho and Johnstone's wavelet shrinkage: soft thresholding at the universal threshold."""

import numpy as np
import pywt
import torch
from scipy.special import ndtri
from torch import Tensor, nn

from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.tensors import constant, positions
from voxseal_errors import InputError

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
        self.levels, self.strength, self.taps = levels, strength, filters.dec_len
        self.analysis = constant(np.transpose([filters.dec_lo, filters.dec_hi])[::-1])
        # One column makes the even samples and the other the odd ones, so no zeros need be put between.
        phases = np.reshape([filters.rec_lo, filters.rec_hi], (2, -1, 2))
        self.synthesis = constant(phases[:, ::-1].reshape(-1, 2))

    def forward(self, signal: Tensor) -> Tensor:
        smooth, steps = signal, []
        for _ in range(self.levels):
            padded = nn.functional.pad(smooth, (0, 0, self.taps - 2, self.taps - 1))
            halves = padded[..., 0].unfold(1, self.taps, 2) @ self.analysis
            steps.append((positions(smooth), halves[..., 1:]))
            smooth = halves[..., :1]
        samples = positions(signal)[-1].to(signal.dtype) + 1
        limit = self.strength * _noise(steps[0][1]) * (2 * samples.log()).sqrt()
        for kept, detail in reversed(steps):
            halves = torch.cat([smooth, detail.sign() * (detail.abs() - limit).relu()], 2)
            pairs = halves.unfold(1, self.taps // 2, 1).flatten(2) @ self.synthesis
            smooth = pairs.flatten(1).index_select(1, kept)[..., None]
        return smooth


def _noise(detail: Tensor) -> Tensor:
    """Its deviation, from the median magnitude, which the few large coefficients of speech do not move."""
    return detail.abs().sort(1).values.index_select(1, positions(detail)[-1:] // 2) / _MEDIAN_MAGNITUDE
