"""Principal component analysis: the directions in which recordings vary most. It uses no labels."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import Linear, standardised


class Pca(Linear):
    """Of the standardised coordinates, with each component scaled to the same variance."""

    def __init__(self, inputs: int, *, dimensions: int = 40) -> None:
        super().__init__(inputs, dimensions)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        vectors, centre, spread = standardised(encodings)
        sizes, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        # With fewer clips than dimensions, the last components hold only rounding.
        axes /= np.sqrt(np.where(sizes > 1e-8, sizes, np.inf))
        self.keep(centre, axes[:, ::-1] / spread[:, None])
