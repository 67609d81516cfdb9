"""Back ends whose score is not an inner product, so that keepers cannot compute it: AS-norm and a pair network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from voxseal_biometrics.training.components import BackEnd, RunConfig, Scores, check_range, check_schedule
from voxseal_biometrics.training.scoring.inner_product import Lda, speaker_means, stack_embeddings
from voxseal_biometrics.training.serialisation import register_resizable_buffer
from voxseal_biometrics.training.trainer.loop import optimise

_SPEAKERS_PER_STEP = 32
_PAIR_JITTER = 0.5
"""Training noise, relative to a vector's length. LDA separates its training speakers better than any others."""


class AsNorm(BackEnd):
    """Adaptive symmetric normalisation of the cosine after LDA.

    Each side's score is standardised by its scores against the `nearest` templates of a cohort, which holds one
    for each training speaker.
    """

    unservable = "compares every voice with other people's voiceprints, which a pack never holds"
    cohort: Tensor

    def __init__(self, inputs: int, *, dimensions: int = 64, nearest: int = 50) -> None:
        super().__init__(inputs)
        if nearest < 2:
            raise ValueError("nearest must be at least 2")
        self.lda, self.nearest = Lda(inputs, dimensions=dimensions), nearest
        register_resizable_buffer(self, "cohort", self.lda.width)

    @torch.no_grad()
    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        self.lda.fit(encodings, speakers, run)
        means, _, _ = speaker_means(self.lda.directions(encodings).double().numpy(), speakers)
        self.cohort = normalize(torch.tensor(means).float())

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        return self.lda.enroll(encodings)

    @torch.no_grad()
    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        enrolled, tested = stack_embeddings(templates), self.lda.directions(probes)
        cosines = enrolled @ tested.T
        return (
            ((self._z_scores(cosines, enrolled) + self._z_scores(cosines.T, tested).T) / 2).double().numpy()
        )

    def _z_scores(self, cosines: Tensor, embeddings: Tensor) -> Tensor:
        nearest = (embeddings @ self.cohort.T).topk(min(self.nearest, len(self.cohort))).values
        return (cosines - nearest.mean(1, keepdim=True)) / nearest.std(1, keepdim=True).clamp_min(1e-6)


class PairNetwork(BackEnd):
    """A network that takes a template and a probe together, and is trained to detect genuine pairs."""

    unservable = "runs a network on the template and the probe together, and keepers never hold either"

    def __init__(
        self, inputs: int, *, dimensions: int = 64, hidden: int = 64, steps: int = 600, rate: float = 0.005
    ) -> None:
        super().__init__(inputs)
        check_range("hidden", hidden, 1, 4096)
        check_schedule(steps, rate)
        self.lda, self.steps, self.rate = Lda(inputs, dimensions=dimensions), steps, rate
        self.network = nn.Sequential(nn.Linear(2 * self.lda.width, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        self.lda.fit(encodings, speakers, run)
        with torch.no_grad():
            vectors = self.lda.directions(encodings).to(run.device)
        labels = np.unique(speakers, return_inverse=True)[1]
        groups = [
            indices
            for label in range(labels.max() + 1)
            if len(indices := np.flatnonzero(labels == label)) > 1
        ]

        def loss(rng: np.random.Generator) -> Tensor:
            chosen = rng.permutation(len(groups))[:_SPEAKERS_PER_STEP]
            pairs = vectors[np.array([rng.choice(groups[index], 2, replace=False) for index in chosen])]
            pairs = normalize(pairs + torch.randn_like(pairs) * _PAIR_JITTER / self.lda.width**0.5, dim=-1)
            logits = self(pairs[:, 0], pairs[:, 1])
            genuine = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
            return softplus(-logits[genuine]).mean() + softplus(logits[~genuine]).mean()

        optimise(self.network, loss, run, name="pair-network", steps=self.steps, rate=self.rate)

    def forward(self, templates: Tensor, probes: Tensor) -> Tensor:
        first, second = templates[:, None] * self.lda.width**0.5, probes[None] * self.lda.width**0.5
        logits: Tensor = self.network(torch.cat([first * second, (first - second).abs()], -1))[..., 0]
        return logits

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        return self.lda.enroll(encodings)

    @torch.no_grad()
    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        tested = self.lda.directions(probes)
        return (
            torch.cat([self(block, tested) for block in torch.split(stack_embeddings(templates), 16)])
            .double()
            .numpy()
        )
