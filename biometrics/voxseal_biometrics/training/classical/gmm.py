"""A Gaussian mixture for each speaker, scored by its log-likelihood ratio to a background mixture."""

import copy
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from voxseal_biometrics.training.classical.mixture import Mixture
from voxseal_biometrics.training.classical.rows import FrameModel, Rows, joined
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run

_FEWEST_FRAMES_PER_COMPONENT = 20


class Gmm(FrameModel):
    """Each speaker's mixture is fitted from nothing, by maximum likelihood."""

    def __init__(self, inputs: int, *, components: int = 16) -> None:
        super().__init__(inputs)
        self.background = Mixture(inputs, components)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        self.background.fit(joined(encodings), run.seed)

    def enroll(self, encodings: Sequence[Tensor]) -> Mixture:
        frames = joined(encodings)
        supported = max(1, len(frames) // _FEWEST_FRAMES_PER_COMPONENT)
        speaker = Mixture(frames.shape[1], min(len(self.background.weights), supported))
        speaker.fit(frames)
        return speaker

    def score(self, templates: Sequence[Mixture], probes: Sequence[Tensor]) -> Scores:
        rows = Rows(probes)
        claimed = [rows.mean(speaker.log_likelihoods) for speaker in templates]
        return np.array(claimed) - rows.mean(self.background.log_likelihoods)


class GmmUbm(Gmm):
    """Each speaker's mixture is the background's, with its means adapted by maximum a posteriori."""

    def __init__(self, inputs: int, *, components: int = 64, relevance: float = 16) -> None:
        super().__init__(inputs, components=components)
        within("relevance", relevance, 0.01, 1000)
        self.relevance = relevance

    def enroll(self, encodings: Sequence[Tensor]) -> Mixture:
        speaker = copy.deepcopy(self.background)
        speaker.means += speaker.shifts(joined(encodings), self.relevance) * speaker.variances.sqrt()
        return speaker
