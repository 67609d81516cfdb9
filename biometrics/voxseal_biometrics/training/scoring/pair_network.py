"""A neural back end: a network that sees a template and a probe together, and learns to tell genuine pairs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from voxseal_biometrics.training.learning.loop import optimise
from voxseal_biometrics.training.parts import BackEnd, Scores
from voxseal_biometrics.training.preprocessing.checks import schedule, within
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import stacked
from voxseal_biometrics.training.scoring.lda import Lda

_SPEAKERS_A_STEP = 32
_JITTER = 0.5
"""Of a vector's length. LDA has made its own speakers easier to tell apart than any others will be."""


class PairNetwork(BackEnd):
    unservable = "runs a network on the template and the probe together, and keepers never hold either"

    def __init__(
        self, inputs: int, *, dimensions: int = 64, hidden: int = 64, steps: int = 600, rate: float = 0.005
    ) -> None:
        super().__init__(inputs)
        within("hidden", hidden, 1, 4096)
        schedule(steps, rate)
        self.lda, self.steps, self.rate = Lda(inputs, dimensions=dimensions), steps, rate
        self.network = nn.Sequential(nn.Linear(2 * self.lda.width, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        self.lda.fit(encodings, speakers, run)
        with torch.no_grad():
            vectors = self.lda.directions(encodings).to(run.device)
        owners = np.unique(speakers, return_inverse=True)[1]
        groups = [own for owner in range(owners.max() + 1) if len(own := np.flatnonzero(owners == owner)) > 1]

        def loss(random: np.random.Generator) -> Tensor:
            chosen = random.permutation(len(groups))[:_SPEAKERS_A_STEP]
            pairs = vectors[np.array([random.choice(groups[index], 2, replace=False) for index in chosen])]
            pairs = normalize(pairs + torch.randn_like(pairs) * _JITTER / self.lda.width**0.5, dim=-1)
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
        spoken = self.lda.directions(probes)
        return torch.cat([self(few, spoken) for few in torch.split(stacked(templates), 16)]).double().numpy()
