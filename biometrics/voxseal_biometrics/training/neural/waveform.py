"""Encoders that learn their own filter bank on the raw waveform: SincNet, IIRI-Net and late fusion.

The filters are applied as windowed impulse responses. The first two learn only a centre and a bandwidth for each.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, normalize, pad

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.features import EMPHASIS
from voxseal_biometrics.training.components import Encoder, FeatureExtractor, RunConfig
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.features.cepstra import Cochleagram
from voxseal_biometrics.training.features.spectrum import dct_matrix
from voxseal_biometrics.training.neural.encoder import NeuralEncoder
from voxseal_biometrics.training.neural.layers import (
    ChannelsToFrames,
    FramesToChannels,
    Standardise,
    StatisticsPooling,
    embedding_head,
    full_precision,
    tdnn_block,
)
from voxseal_biometrics.training.trainer.config import TrainingConfig

TAPS = 255
STRIDE = 16
"""Only the outputs' envelopes are used, so one output in sixteen is enough."""
FILTERS = 40
_MIN_HERTZ = 30.0
_RELATIVE_RATES = [[[0.2]], [[1.0]]]
"""Centres move more slowly than bandwidths, so that the filters keep covering the spectrum."""
_FREQUENCY_POINTS = 1024

_GAMMATONE_BANDS = 40
_GAMMATONE_CEPSTRA = 30


def strided_filter(waves: Tensor, kernels: Tensor) -> Tensor:
    """Filter (batch, samples) by kernels (filters, TAPS), giving (batch, filters, samples / STRIDE, 1).

    The waveform is folded into STRIDE channels, because a convolution of one channel is several times slower.
    """
    padded = pad(waves, (TAPS // 2, TAPS // 2 + 1))
    folded = padded.unfold(1, STRIDE, STRIDE)[:, :, None].permute(0, 3, 1, 2)
    return conv2d(folded, pad(kernels, (0, 1)).view(len(kernels), -1, 1, STRIDE).permute(0, 3, 1, 2))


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
        """Impulse responses (filters, TAPS), from columns of centres and bandwidths in cycles per sample."""

    def kernels(self) -> Tensor:
        hertz = self.get_buffer("start") * (self.shifts * self.shifts.new_tensor(_RELATIVE_RATES)).exp()
        cycles = hertz.clamp(_MIN_HERTZ, RATE / 2 - _MIN_HERTZ) / RATE
        return self.responses(cycles[0], cycles[1]) * self.window

    def forward(self, signal: Tensor) -> Tensor:
        # A spectrum spans more decades than half precision can hold.
        with full_precision(signal):
            envelopes = avg_pool2d(
                strided_filter(signal[..., 0], self.kernels()).abs(), (20, 1), (10, 1), (10, 0)
            )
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
        angles = (torch.arange(_FREQUENCY_POINTS, device=centres.device) + 0.5) * (
            math.pi / _FREQUENCY_POINTS
        )
        passed = ((math.pi * bandwidths).tan() * angles.sin()).square()
        power = passed / (passed + (angles.cos() - (2 * math.pi * centres).cos()).square())
        return power @ (angles[:, None] * self.lags).cos() / _FREQUENCY_POINTS


class SincNet(NeuralEncoder):
    """Ravanelli and Bengio, 2018: the filters are ideal band-passes."""

    name = "sincnet"
    takes_waveform = True
    bank: ClassVar[type[FilterBank]] = SincBank

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            self.bank(),
            nn.BatchNorm2d(FILTERS),
            *tdnn_block(FILTERS, channels, 5, stride=2),
            *tdnn_block(channels, channels, 5),
            *tdnn_block(channels, channels),
            *tdnn_block(channels, 3 * channels),
            ChannelsToFrames(),
            StatisticsPooling(),
            *embedding_head(6 * channels, self.width),
        )


class IirNet(SincNet):
    """Fayyazi and Shekofteh, 2023: the filters are two-pole resonators, run both ways for a linear phase."""

    name = "iir-net"
    bank = ResonatorBank


class _LearnedFilters(nn.Module):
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
        return (avg_pool2d(strided_filter(waves, self.kernels).abs(), (20, 1), padding=(10, 0)) + 1e-5).log()


class _GammatoneCepstra(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cochleagram = Cochleagram(1, bands=_GAMMATONE_BANDS)
        self.dct = dct_matrix(_GAMMATONE_BANDS, _GAMMATONE_CEPSTRA)

    def forward(self, signal: Tensor) -> Tensor:
        return torch.log(self.cochleagram(signal)) @ self.dct


def _branch_tail(inputs: int, channels: int, width: int) -> list[nn.Module]:
    convolutions = [
        *tdnn_block(inputs, channels, 3),
        *tdnn_block(channels, channels, 3),
        *tdnn_block(channels, channels),
    ]
    last = tdnn_block(channels, 2 * channels)
    return [
        *convolutions,
        *last,
        ChannelsToFrames(),
        StatisticsPooling(),
        *embedding_head(4 * channels, width),
    ]


class _WaveformBranch(NeuralEncoder):
    name = "late-fusion-waveform"
    takes_waveform = True

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            _LearnedFilters(), nn.BatchNorm2d(FILTERS), *_branch_tail(FILTERS, channels, self.width)
        )


class _GammatoneBranch(NeuralEncoder):
    name = "late-fusion-gammatone"

    def build(self, inputs: int, channels: int) -> nn.Module:
        first = tdnn_block(inputs, channels, 5, stride=2)
        return nn.Sequential(
            Standardise(inputs), FramesToChannels(), *first, *_branch_tail(channels, channels, self.width)
        )


class LateFusion(Encoder):
    """Salvati et al., 2023: one branch on the raw waveform and one on gammatone cepstra.

    Each has five convolutions and is trained alone. Their unit embeddings are concatenated, so that an inner
    product adds the two branches' scores.
    """

    def __init__(self, inputs: int, **options: Any) -> None:
        super().__init__(inputs)
        halves = options | {"width": max(2, TrainingConfig.of(options).width // 2)}
        self.cepstra = _GammatoneCepstra()
        self.waveform = _WaveformBranch(inputs, **halves)
        self.gammatone = _GammatoneBranch(_GAMMATONE_CEPSTRA, **halves)
        self.width = 2 * self.waveform.width

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        self.waveform.fit(corpus, extract, run)
        self.gammatone.fit(corpus, lambda waves: self.cepstra.to(waves.device)(extract(waves)), run)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat(
            [normalize(self.waveform(frames)), normalize(self.gammatone(self.cepstra(frames)))], 1
        )
