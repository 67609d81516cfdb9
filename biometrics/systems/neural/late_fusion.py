"""Late fusion (Salvati et al., 2023) of two branches, on the raw waveform and on gammatone cepstra.

Each has five convolutions and is trained alone. Their unit vectors are joined, so that an inner product adds the
two branches' scores.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, normalize

from biometrics.systems.corpus import Corpus
from biometrics.systems.features.cepstra import Gfcc
from biometrics.systems.neural.filters import TAPS, filtered
from biometrics.systems.neural.layers import (
    AsChannels,
    AsFrames,
    MeanAndDeviation,
    Standardise,
    embedding,
    over_time,
)
from biometrics.systems.neural.network import Network
from biometrics.systems.parts import Encoder, Hear
from biometrics.systems.run import Run
from biometrics.systems.training.plan import Plan


class _FreeFilters(nn.Module):
    """A convolution of the waveform whose every tap is learned, pooled to log magnitudes every 20 ms."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.kernels = nn.Parameter(torch.randn(filters, TAPS) * torch.hann_window(TAPS) / math.sqrt(TAPS))

    def forward(self, signal: Tensor) -> Tensor:
        # Without pre-emphasis every random filter would hear little but the lowest notes.
        waves = signal[:, 1:, 0] - 0.97 * signal[:, :-1, 0]
        return (avg_pool2d(filtered(waves, self.kernels).abs(), (20, 1), padding=(10, 0)) + 1e-5).log()


def _rest(channels: int, width: int) -> list[nn.Module]:
    convolutions = [layer for size in (3, 3, 1) for layer in over_time(channels, channels, size)]
    last = over_time(channels, 2 * channels)
    return [*convolutions, *last, AsFrames(), MeanAndDeviation(), *embedding(4 * channels, width)]


class _WaveformBranch(Network):
    name = "late-fusion-waveform"
    takes_waveform = True

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(_FreeFilters(channels), nn.BatchNorm2d(channels), *_rest(channels, self.width))


class _GammatoneBranch(Network):
    name = "late-fusion-gammatone"

    def build(self, inputs: int, channels: int) -> nn.Module:
        first = over_time(inputs, channels, 5, stride=2)
        return nn.Sequential(Standardise(inputs), AsChannels(), *first, *_rest(channels, self.width))


class LateFusion(Encoder):
    def __init__(self, inputs: int, **options: Any) -> None:
        super().__init__(inputs)
        halves = options | {"width": max(2, Plan.of(options).width // 2)}
        self.cepstra = Gfcc(1, cepstra=30)
        self.waveform = _WaveformBranch(inputs, **halves)
        self.gammatone = _GammatoneBranch(self.cepstra.width, **halves)
        self.width = 2 * self.waveform.width

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        self.waveform.fit(corpus, hear, run)
        self.gammatone.fit(corpus, lambda waves: self.cepstra.to(waves.device)(hear(waves)), run)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat(
            [normalize(self.waveform(frames)), normalize(self.gammatone(self.cepstra(frames)))], 1
        )
