"""Adaptive symmetric normalisation: a score counts by how far it stands above each side's nearest strangers."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from voxseal_biometrics.training.parts import BackEnd, Scores
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import speaker_means, stacked
from voxseal_biometrics.training.scoring.lda import Lda
from voxseal_biometrics.training.states import add_table


class Cohort(BackEnd):
    """It normalises the cosine after LDA. The cohort is one template for each training speaker."""

    unservable = "compares every voice with other people's voiceprints, which a pack never holds"
    cohort: Tensor

    def __init__(self, inputs: int, *, dimensions: int = 64, nearest: int = 50) -> None:
        super().__init__(inputs)
        if nearest < 2:
            raise ValueError("nearest must be at least 2")
        self.lda, self.nearest = Lda(inputs, dimensions=dimensions), nearest
        add_table(self, "cohort", self.lda.width)

    @torch.no_grad()
    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        self.lda.fit(encodings, speakers, run)
        means, _, _ = speaker_means(self.lda.directions(encodings).double().numpy(), speakers)
        self.cohort = normalize(torch.tensor(means).float())

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        return self.lda.enroll(encodings)

    @torch.no_grad()
    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        enrolled, spoken = stacked(templates), self.lda.directions(probes)
        cosines = enrolled @ spoken.T
        return (
            ((self._standing(cosines, enrolled) + self._standing(cosines.T, spoken).T) / 2).double().numpy()
        )

    def _standing(self, cosines: Tensor, sides: Tensor) -> Tensor:
        nearest = (sides @ self.cohort.T).topk(min(self.nearest, len(self.cohort))).values
        return (cosines - nearest.mean(1, keepdim=True)) / nearest.std(1, keepdim=True).clamp_min(1e-6)
