"""Networks whose first layer is a bank of band-pass filters, each learned as a centre and a bandwidth.

SincNet (Ravanelli and Bengio, 2018) has ideal band-passes. IIRI-Net (Fayyazi and Shekofteh, 2023) has two-pole
resonators, run forwards and backwards for a linear phase. Both are applied as windowed impulse responses.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, pad

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.neural.layers import (
    AsFrames,
    MeanAndDeviation,
    embedding,
    full_precision,
    over_time,
)
from voxseal_biometrics.training.neural.network import Network

TAPS = 255
STRIDE = 16
"""Only the outputs' envelopes are used, so one output in sixteen is enough."""
FILTERS = 40
_LEAST_HERTZ = 30.0
_PACE = [[[0.2]], [[1.0]]]
"""Centres move more slowly than bandwidths, so that the filters keep covering the spectrum."""
_GRID = 1024


def filtered(waves: Tensor, kernels: Tensor) -> Tensor:
    """(batch, samples) through (filters, TAPS), as (batch, filters, samples / STRIDE, 1).

    Rows of STRIDE samples stand in as channels, because a convolution of one channel is several times slower.
    """
    padded = pad(waves, (TAPS // 2, TAPS // 2 + 1))
    rows = padded.unfold(1, STRIDE, STRIDE)[:, :, None].permute(0, 3, 1, 2)
    return conv2d(rows, pad(kernels, (0, 1)).view(len(kernels), -1, 1, STRIDE).permute(0, 3, 1, 2))


class FilterBank(nn.Module, ABC):
    """A waveform to frames of each filter's log magnitude, every 10 ms. It starts out on the Mel scale."""

    lags: Tensor
    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        edges = 700 * torch.linspace(math.log1p(40 / 700), math.log1p(7800 / 700), FILTERS + 1).expm1()
        # As logarithms of ratios to the start, which one rate suits from the lowest filter to the highest.
        self.shifts = nn.Parameter(torch.zeros(2, FILTERS, 1))
        self.register_buffer("start", torch.stack([edges[:-1] + edges.diff() / 2, edges.diff()])[..., None])
        self.register_buffer("lags", torch.arange(TAPS) - (TAPS - 1) / 2, persistent=False)
        self.register_buffer("window", torch.hamming_window(TAPS, periodic=False), persistent=False)

    @abstractmethod
    def responses(self, centres: Tensor, bandwidths: Tensor) -> Tensor:
        """(filters, TAPS), from columns in cycles per sample."""

    def kernels(self) -> Tensor:
        hertz = self.get_buffer("start") * (self.shifts * self.shifts.new_tensor(_PACE)).exp()
        cycles = hertz.clamp(_LEAST_HERTZ, RATE / 2 - _LEAST_HERTZ) / RATE
        return self.responses(cycles[0], cycles[1]) * self.window

    def forward(self, signal: Tensor) -> Tensor:
        # A spectrum spans more decades than half precision can hold.
        with full_precision(signal):
            envelopes = avg_pool2d(filtered(signal[..., 0], self.kernels()).abs(), (20, 1), (10, 1), (10, 0))
            return (envelopes + 1e-6).log()


class SincBank(FilterBank):
    def responses(self, centres: Tensor, bandwidths: Tensor) -> Tensor:
        def low_pass(edges: Tensor) -> Tensor:
            # At lag 0, a lag too small to matter stands in for the limit.
            lags = torch.where(self.lags == 0, 1e-4, self.lags)
            return (2 * math.pi * edges.clamp(0.0, 0.5) * lags).sin() / (math.pi * lags)

        return low_pass(centres + bandwidths / 2) - low_pass(centres - bandwidths / 2)


class ResonatorBank(FilterBank):
    def responses(self, centres: Tensor, bandwidths: Tensor) -> Tensor:
        """Filtering both ways squares the magnitude and cancels the phase, so this is the transform of |H|^2."""
        angles = (torch.arange(_GRID, device=centres.device) + 0.5) * (math.pi / _GRID)
        passed = ((math.pi * bandwidths).tan() * angles.sin()).square()
        power = passed / (passed + (angles.cos() - (2 * math.pi * centres).cos()).square())
        return power @ (angles[:, None] * self.lags).cos() / _GRID


class SincNet(Network):
    name = "sincnet"
    takes_waveform = True
    bank: ClassVar[type[FilterBank]] = SincBank

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            self.bank(),
            nn.BatchNorm2d(FILTERS),
            *over_time(FILTERS, channels, 5, stride=2),
            *over_time(channels, channels, 5),
            *over_time(channels, channels),
            *over_time(channels, 3 * channels),
            AsFrames(),
            MeanAndDeviation(),
            *embedding(6 * channels, self.width),
        )


class IirNet(SincNet):
    name = "iir-net"
    bank = ResonatorBank
