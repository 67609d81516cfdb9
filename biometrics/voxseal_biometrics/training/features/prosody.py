"""Pitch by Boersma's autocorrelation method, frame by frame, with voicing and energy."""

import numpy as np
import torch
from torch import Tensor

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.features.spectrum import Spectrum, lag_cosines
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.preprocessing.framing import Framing
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, constant, floored_log

REFERENCE = 100
"""The pitch in hertz from which octaves are counted."""
_VOICED = 0.6
_SILENT = 1e-3
"""As a share of the loudest frame's energy."""
_OCTAVE_COST = 0.05
"""Every multiple of the period correlates about as well as the period itself, so the shortest is favoured."""


class Prosody(FrontEnd):
    """Pitch in octaves, how periodic the frame is, and its log energy below the clip's loudest.

    Unvoiced frames take the clip's mean pitch. `deltas` adds the slopes, which are intonation and stress.
    """

    def __init__(self, inputs: int, *, lowest: float = 65, highest: float = 500) -> None:
        super().__init__(inputs)
        within("lowest", lowest, 40, 200)
        within("highest", highest, 2 * lowest, 1000)
        lags = np.arange(int(RATE / highest) - 1, int(RATE / lowest) + 2)
        frames = Framing(inputs, length=int(3 * RATE / lowest), window="hann")
        self.spectrum = Spectrum(frames, spare=int(lags[-1]))
        cosines = lag_cosines(len(self.spectrum.hertz), lags[-1] + 1)[:, [0, *lags]]
        # Dividing by the window's own autocorrelation undoes its taper.
        taper = np.abs(np.fft.rfft(frames.window.numpy(), self.spectrum.size)) ** 2 @ cosines
        self.cosines = constant(cosines / taper)
        self.lags = constant(lags[1:-1])
        self.width = 3

    def forward(self, signal: Tensor) -> Tensor:
        correlation = self.spectrum(signal) @ self.cosines
        energy = correlation[..., :1].clamp_min(FLOOR**2)
        period, strength = self._best_peak(correlation[..., 1:] / energy)
        share = energy / energy.amax(1, keepdim=True)
        voiced = (strength > _VOICED) & (share > _SILENT)
        octaves = torch.where(voiced, (RATE / REFERENCE / period).log2(), 0)
        mean = octaves.sum(1, keepdim=True) / voiced.sum(1, keepdim=True).clamp_min(1)
        return torch.cat([torch.where(voiced, octaves, mean), strength, floored_log(share)], -1)

    def _best_peak(self, correlation: Tensor) -> tuple[Tensor, Tensor]:
        left, middle, right = correlation[..., :-2], correlation[..., 1:-1], correlation[..., 2:]
        merit = torch.where((middle > left) & (middle >= right), middle - _OCTAVE_COST * self.lags.log2(), -2)
        best = merit.argmax(-1, keepdim=True)
        left, middle, right = (side.gather(-1, best) for side in (left, middle, right))
        # The top of the parabola through the peak and its neighbours.
        shift = ((right - left) / (2 * (2 * middle - left - right)).clamp_min(FLOOR)).clamp(-0.5, 0.5)
        return self.lags[best] + shift, torch.where(merit.gather(-1, best) > -2, middle, 0).clamp(0, 1)
