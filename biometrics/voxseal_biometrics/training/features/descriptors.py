"""A few interpretable numbers for each frame: descriptors of the spectrum's shape, and prosody."""

import math

import numpy as np
import torch
from torch import Tensor

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.components import FrontEnd, check_range
from voxseal_biometrics.training.features.spectrum import PowerSpectrum, autocorrelation_matrix
from voxseal_biometrics.training.preprocessing.framing import Framing, default_framing, zero_crossing_rate
from voxseal_biometrics.training.preprocessing.ops import FLOOR, constant, floored_log, pad_edges

DESCRIPTORS = (
    "centroid",
    "spread",
    "skewness",
    "kurtosis",
    "roll-off",
    "brightness",
    "entropy",
    "flatness",
    "flux",
    "crossings",
)
_ROLL_OFF = 0.85
_BRIGHTNESS_KILOHERTZ = 1.5

_REFERENCE_HERTZ = 100
"""The pitch in hertz from which octaves are counted."""
_VOICING_THRESHOLD = 0.6
_SILENCE_THRESHOLD = 1e-3
"""As a share of the loudest frame's energy."""
_OCTAVE_COST = 0.05
"""Every multiple of the period correlates about as well as the period itself, so the shortest is favoured."""


class SpectralDescriptors(FrontEnd):
    """In the order of DESCRIPTORS. The magnitudes are read as a distribution over frequency, in kilohertz."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.spectrum = PowerSpectrum(default_framing(inputs, emphasis=0))
        self.kilohertz = constant(self.spectrum.hertz / 1000)
        self.width = len(DESCRIPTORS)

    def forward(self, signal: Tensor) -> Tensor:
        magnitude = (self.spectrum(signal) + FLOOR**2).sqrt()
        share, bins = magnitude / magnitude.sum(-1, keepdim=True), magnitude.shape[-1]
        logs = share.log()
        centroid = (share * self.kilohertz).sum(-1)
        offset = self.kilohertz - centroid[..., None]
        second = share * offset * offset
        variance = second.sum(-1)
        columns = [
            centroid,
            variance.sqrt(),
            (second * offset).sum(-1) / variance**1.5,
            (second * offset * offset).sum(-1) / variance**2,
            (share.cumsum(-1) < _ROLL_OFF).sum(-1) * self.kilohertz[1],
            (share * (self.kilohertz >= _BRIGHTNESS_KILOHERTZ)).sum(-1),
            -(share * logs).sum(-1) / math.log(bins),
            logs.mean(-1).exp() * bins,
            (share - pad_edges(share, 1, 0)[:, :-1]).abs().sum(-1),
            zero_crossing_rate(self.spectrum.frames(signal)),
        ]
        return torch.stack(columns, -1)


class Prosody(FrontEnd):
    """Pitch in octaves (by Boersma's autocorrelation method), periodicity, and log energy relative to the peak.

    Unvoiced frames take the clip's mean pitch. `deltas` adds the slopes, which are intonation and stress.
    """

    def __init__(self, inputs: int, *, lowest: float = 65, highest: float = 500) -> None:
        super().__init__(inputs)
        check_range("lowest", lowest, 40, 200)
        check_range("highest", highest, 2 * lowest, 1000)
        lags = np.arange(int(RATE / highest) - 1, int(RATE / lowest) + 2)
        frames = Framing(inputs, length=int(3 * RATE / lowest), window="hann")
        self.spectrum = PowerSpectrum(frames, padding=int(lags[-1]))
        cosines = autocorrelation_matrix(len(self.spectrum.hertz), lags[-1] + 1)[:, [0, *lags]]
        # Dividing by the window's own autocorrelation undoes its taper.
        taper = np.abs(np.fft.rfft(frames.window.numpy(), self.spectrum.size)) ** 2 @ cosines
        self.cosines = constant(cosines / taper)
        self.lags = constant(lags[1:-1])
        self.width = 3

    def forward(self, signal: Tensor) -> Tensor:
        correlation = self.spectrum(signal) @ self.cosines
        energy = correlation[..., :1].clamp_min(FLOOR**2)
        period, strength = self._best_peak(correlation[..., 1:] / energy)
        relative_energy = energy / energy.amax(1, keepdim=True)
        voiced = (strength > _VOICING_THRESHOLD) & (relative_energy > _SILENCE_THRESHOLD)
        octaves = torch.where(voiced, (RATE / _REFERENCE_HERTZ / period).log2(), 0)
        mean = octaves.sum(1, keepdim=True) / voiced.sum(1, keepdim=True).clamp_min(1)
        return torch.cat([torch.where(voiced, octaves, mean), strength, floored_log(relative_energy)], -1)

    def _best_peak(self, correlation: Tensor) -> tuple[Tensor, Tensor]:
        left, middle, right = correlation[..., :-2], correlation[..., 1:-1], correlation[..., 2:]
        merit = torch.where((middle > left) & (middle >= right), middle - _OCTAVE_COST * self.lags.log2(), -2)
        best = merit.argmax(-1, keepdim=True)
        left, middle, right = (side.gather(-1, best) for side in (left, middle, right))
        # The top of the parabola through the peak and its neighbours.
        shift = ((right - left) / (2 * (2 * middle - left - right)).clamp_min(FLOOR)).clamp(-0.5, 0.5)
        return self.lags[best] + shift, torch.where(merit.gather(-1, best) > -2, middle, 0).clamp(0, 1)
