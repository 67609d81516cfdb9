"""Vector quantisation: a speaker is a codebook, and a probe is scored by how little it distorts."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from voxseal_biometrics.training.classical.mixture import FRAMES_PER_COMPONENT, stopping_early
from voxseal_biometrics.training.classical.rows import FrameModel, Rows, joined, sample
from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run


class VectorQuantiser(FrameModel):
    """The score is the log of a background codebook's mean squared error over the speaker's."""

    background: Tensor

    def __init__(self, inputs: int, *, codewords: int = 32) -> None:
        super().__init__(inputs)
        within("codewords", codewords, 1, 4096)
        self.scale = Scale(inputs)
        self.register_buffer("background", torch.zeros(codewords, inputs))

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        frames = sample(joined(encodings), len(self.background) * FRAMES_PER_COMPONENT, run.seed)
        self.scale.fit(frames)
        self.background.copy_(self.enroll([frames]))

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        frames, codewords = self.scale(joined(encodings)), len(self.background)
        if len(frames) <= codewords:
            return torch.as_tensor(frames[torch.arange(codewords) % len(frames)])
        with stopping_early():
            return torch.tensor(KMeans(codewords, random_state=0).fit(frames.numpy()).cluster_centers_)

    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        rows = Rows([self.scale(probe) for probe in probes])
        errors = [rows.mean(partial(distortion, codebook)) for codebook in (self.background, *templates)]
        logs: Scores = np.log(np.maximum(errors, 1e-6))
        return np.subtract(logs[:1], logs[1:])


def distortion(codebook: Tensor, frames: Tensor) -> Tensor:
    """Each frame's squared distance from its nearest codeword."""
    return (frames**2).sum(1) + ((codebook**2).sum(1) - frames @ (2 * codebook).T).amin(1)
