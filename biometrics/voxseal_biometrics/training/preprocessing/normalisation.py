"""Normalisation of a recording's level, of its channel (CMVN), or of its features' scales."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.components import (
    FeatureExtractor,
    FrontEnd,
    RunConfig,
    check_range,
    require_waveform,
)
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.preprocessing.ops import FLOOR, time_indices


class EnergyNormalisation(FrontEnd):
    """Scales a waveform to a root mean square of `level`."""

    def __init__(self, inputs: int, *, level: float = 0.1) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("level", level, 0.001, 1)
        self.level = level

    def forward(self, signal: Tensor) -> Tensor:
        return signal * (self.level * signal.square().mean(1, keepdim=True).clamp_min(FLOOR**2).rsqrt())


class CepstralNormalisation(FrontEnd):
    """A fixed channel adds a constant to every cepstrum, so removing the mean removes the channel.

    The mean is the whole clip's, or that of the frames at most `span` away.
    """

    def __init__(self, inputs: int, *, variance: bool = False, span: int = 0) -> None:
        super().__init__(inputs)
        check_range("span", span, 0, 3000)
        self.variance, self.span = variance, span

    def forward(self, signal: Tensor) -> Tensor:
        signal = signal - signal.mean(1, keepdim=True)
        if self.span:
            return self._sliding(signal.double()).to(signal.dtype)
        if self.variance:
            return signal * signal.square().mean(1, keepdim=True).clamp_min(FLOOR).rsqrt()
        return signal

    def _sliding(self, signal: Tensor) -> Tensor:
        """In double precision, because running sums cancel."""
        time = time_indices(signal)
        start, end = (time - self.span).clamp_min(0), torch.minimum(time + self.span, time[-1]) + 1

        def local_mean(values: Tensor) -> Tensor:
            sums = nn.functional.pad(values.cumsum(1), (0, 0, 1, 0))
            return (sums[:, end] - sums[:, start]) / (end - start)[:, None]

        mean = local_mean(signal)
        if self.variance:
            return (signal - mean) / (local_mean(signal * signal) - mean * mean).clamp_min(FLOOR).sqrt()
        return signal - mean


class Standardisation(FrontEnd):
    """Zero mean and unit variance over the training speech. Each clip keeps its own mean, and so its speaker's."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.scale = StandardScaler(inputs)

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        self.scale.fit(torch.cat([frames for frames, _ in sample_frames(corpus, extract, run, 300)]))

    def forward(self, signal: Tensor) -> Tensor:
        return self.scale.forward(signal)


def sample_frames(
    corpus: Corpus, extract: FeatureExtractor, run: RunConfig, limit: int
) -> Iterator[tuple[Tensor, str]]:
    """The frames and speakers of random training clips, up to 4 s of each, so that a fit's memory is bounded."""
    for index in np.random.default_rng(run.seed).permutation(len(corpus.training))[:limit]:
        utterance = corpus.training[index]
        with torch.no_grad():
            frames = extract(torch.tensor(utterance.samples[None, : 4 * RATE], device=run.device))[0]
        yield frames.cpu(), utterance.speaker


class StandardScaler(nn.Module):
    """Gives each coordinate zero mean and unit variance, by the statistics of the frames that it was fitted on."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("deviation", torch.ones(inputs))

    def fit(self, frames: Tensor) -> None:
        deviation, mean = torch.std_mean(frames, dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(deviation > 0, deviation, 1))

    def forward(self, frames: Tensor) -> Tensor:
        return (frames - self.mean) / self.deviation
