"""Linear discriminant analysis: the directions in which people differ most, against how much each varies."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from torch import Tensor

from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import Linear, speaker_means, standardised


class Lda(Linear):
    def __init__(self, inputs: int, *, dimensions: int = 64, shrinkage: float = 0.05) -> None:
        """`shrinkage` draws the within-speaker covariance towards a sphere, since few clips cannot fix it."""
        super().__init__(inputs, dimensions)
        if not 0 < shrinkage <= 1:
            raise ValueError("shrinkage must be above 0 and at most 1")
        self.shrinkage = shrinkage

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        vectors, centre, spread = standardised(encodings)
        means, counts, owners = speaker_means(vectors, speakers)
        residuals = vectors - means[owners]
        within = residuals.T @ residuals / (len(vectors) - len(means))
        sphere = np.eye(len(within)) * max(within.diagonal().mean(), 1e-9)
        between = (means.T * counts) @ means / len(vectors)
        axes = eigh(between, (1 - self.shrinkage) * within + self.shrinkage * sphere)[1][:, ::-1]
        self.keep(centre, axes / spread[:, None])
