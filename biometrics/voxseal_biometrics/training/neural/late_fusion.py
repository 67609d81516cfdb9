"""Late fusion (Salvati et al., 2023) of two branches, on the raw waveform and on gammatone cepstra.

Each has five convolutions and is trained alone. Their unit vectors are joined, so that an inner product adds the
two branches' scores.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, normalize

from voxseal_biometrics.encoders.features import EMPHASIS
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.features.cepstra import Cochleagram
from voxseal_biometrics.training.features.spectrum import cosines
from voxseal_biometrics.training.learning.plan import Plan
from voxseal_biometrics.training.neural.filters import FILTERS, SincBank, filtered
from voxseal_biometrics.training.neural.layers import (
    AsChannels,
    AsFrames,
    MeanAndDeviation,
    Standardise,
    embedding,
    over_time,
)
from voxseal_biometrics.training.neural.network import Network
from voxseal_biometrics.training.parts import Encoder, Hear
from voxseal_biometrics.training.run import Run

_BANDS = 40
_CEPSTRA = 30


class _FreeFilters(nn.Module):
    """A convolution of the waveform whose every tap is learned, pooled to log magnitudes every 20 ms.

    It starts as band-passes, which a random start would take very many steps to become.
    """

    def __init__(self) -> None:
        super().__init__()
        start = SincBank().kernels().detach()
        self.kernels = nn.Parameter(start / start.amax(1, keepdim=True))

    def forward(self, signal: Tensor) -> Tensor:
        # Without pre-emphasis the lowest notes would leak into every filter.
        waves = signal[:, 1:, 0] - EMPHASIS * signal[:, :-1, 0]
        return (avg_pool2d(filtered(waves, self.kernels).abs(), (20, 1), padding=(10, 0)) + 1e-5).log()


class _GammatoneCepstra(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cochleagram = Cochleagram(1, bands=_BANDS)
        self.cosines = cosines(_BANDS, _CEPSTRA)

    def forward(self, signal: Tensor) -> Tensor:
        return torch.log(self.cochleagram(signal)) @ self.cosines


def _rest(inputs: int, channels: int, width: int) -> list[nn.Module]:
    convolutions = [
        *over_time(inputs, channels, 3),
        *over_time(channels, channels, 3),
        *over_time(channels, channels),
    ]
    last = over_time(channels, 2 * channels)
    return [*convolutions, *last, AsFrames(), MeanAndDeviation(), *embedding(4 * channels, width)]


class _WaveformBranch(Network):
    name = "late-fusion-waveform"
    takes_waveform = True

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(_FreeFilters(), nn.BatchNorm2d(FILTERS), *_rest(FILTERS, channels, self.width))


class _GammatoneBranch(Network):
    name = "late-fusion-gammatone"

    def build(self, inputs: int, channels: int) -> nn.Module:
        first = over_time(inputs, channels, 5, stride=2)
        return nn.Sequential(
            Standardise(inputs), AsChannels(), *first, *_rest(channels, channels, self.width)
        )


class LateFusion(Encoder):
    def __init__(self, inputs: int, **options: Any) -> None:
        super().__init__(inputs)
        halves = options | {"width": max(2, Plan.of(options).width // 2)}
        self.cepstra = _GammatoneCepstra()
        self.waveform = _WaveformBranch(inputs, **halves)
        self.gammatone = _GammatoneBranch(_CEPSTRA, **halves)
        self.width = 2 * self.waveform.width

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        self.waveform.fit(corpus, hear, run)
        self.gammatone.fit(corpus, lambda waves: self.cepstra.to(waves.device)(hear(waves)), run)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat(
            [normalize(self.waveform(frames)), normalize(self.gammatone(self.cepstra(frames)))], 1
        )
