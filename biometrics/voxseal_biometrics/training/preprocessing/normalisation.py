"""Takes out a recording's level, its channel, or the differing scales of its features."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.parts import FrontEnd, Hear
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, positions
from voxseal_biometrics.training.run import Run


class EnergyNormalisation(FrontEnd):
    """Scales a waveform to a root mean square of `level`."""

    def __init__(self, inputs: int, *, level: float = 0.1) -> None:
        super().__init__(inputs)
        waveform(inputs)
        within("level", level, 0.001, 1)
        self.level = level

    def forward(self, signal: Tensor) -> Tensor:
        return signal * (self.level * signal.square().mean(1, keepdim=True).clamp_min(FLOOR**2).rsqrt())


class CepstralNormalisation(FrontEnd):
    """A fixed channel adds a constant to every cepstrum, so removing the mean removes the channel.

    The mean is the whole clip's, or that of the frames at most `span` away.
    """

    def __init__(self, inputs: int, *, variance: bool = False, span: int = 0) -> None:
        super().__init__(inputs)
        within("span", span, 0, 3000)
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
        now = positions(signal)
        start, end = (now - self.span).clamp_min(0), torch.minimum(now + self.span, now[-1]) + 1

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
        self.scale = Scale(inputs)

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        self.scale.fit(torch.cat([frames for frames, _ in excerpts(corpus, hear, run, 300)]))

    def forward(self, signal: Tensor) -> Tensor:
        return self.scale.forward(signal)


def excerpts(corpus: Corpus, hear: Hear, run: Run, most: int) -> Iterator[tuple[Tensor, str]]:
    """The frames and speakers of random training clips, up to 4 s of each, so that a fit's memory is bounded."""
    for index in np.random.default_rng(run.seed).permutation(len(corpus.training))[:most]:
        utterance = corpus.training[index]
        with torch.no_grad():
            frames = hear(torch.tensor(utterance.samples[None, : 4 * RATE], device=run.device))[0]
        yield frames.cpu(), utterance.speaker
