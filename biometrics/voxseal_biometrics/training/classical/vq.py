"""Vector quantisation (VQ): a speaker is a codebook, and a probe is scored by its quantisation distortion."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from voxseal_biometrics.training.classical.frames import (
    FrameBackEnd,
    FrameBatch,
    concatenate_frames,
    subsample,
)
from voxseal_biometrics.training.classical.gmm import FRAMES_PER_COMPONENT, ignore_convergence_warnings
from voxseal_biometrics.training.components import RunConfig, Scores, check_range
from voxseal_biometrics.training.preprocessing.normalisation import StandardScaler


class VectorQuantiser(FrameBackEnd):
    """The score is the log of a background codebook's mean squared error over the speaker's."""

    background: Tensor

    def __init__(self, inputs: int, *, codewords: int = 32) -> None:
        super().__init__(inputs)
        check_range("codewords", codewords, 1, 4096)
        self.scale = StandardScaler(inputs)
        self.register_buffer("background", torch.zeros(codewords, inputs))

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        frames = subsample(
            concatenate_frames(encodings), len(self.background) * FRAMES_PER_COMPONENT, run.seed
        )
        self.scale.fit(frames)
        self.background.copy_(self.enroll([frames]))

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        frames, codewords = self.scale(concatenate_frames(encodings)), len(self.background)
        if len(frames) <= codewords:
            return torch.as_tensor(frames[torch.arange(codewords) % len(frames)])
        with ignore_convergence_warnings():
            return torch.tensor(KMeans(codewords, random_state=0).fit(frames.numpy()).cluster_centers_)

    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        batch = FrameBatch([self.scale(probe) for probe in probes])
        errors = [batch.mean(partial(distortion, codebook)) for codebook in (self.background, *templates)]
        logs: Scores = np.log(np.maximum(errors, 1e-6))
        return np.subtract(logs[:1], logs[1:])


def distortion(codebook: Tensor, frames: Tensor) -> Tensor:
    """Each frame's squared distance from its nearest codeword."""
    return (frames**2).sum(1) + ((codebook**2).sum(1) - frames @ (2 * codebook).T).amin(1)
