"""Back ends that keepers can compute: cosine scoring, alone or after PCA or LDA.

The template and the probe are each mapped to a vector on their own, and the score is the inner product.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import eigh
from torch import Tensor, nn
from torch.nn.functional import normalize

from voxseal_biometrics.projection import Matrix, Projection
from voxseal_biometrics.training.components import BackEnd, RunConfig, Scores
from voxseal_errors import InputError


class InnerProduct(BackEnd):
    """The cosine after `forward`, which is the part of it that a pack's graph holds."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.width = inputs

    @abstractmethod
    def forward(self, vectors: Tensor) -> Tensor: ...

    def directions(self, encodings: Sequence[Tensor]) -> Tensor:
        return normalize(self(stack_embeddings(encodings)))

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        return normalize(self.directions(encodings).mean(0), dim=0)

    @torch.no_grad()
    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        return (stack_embeddings(templates).double() @ self.directions(probes).double().T).numpy()

    def projection(self) -> Projection:
        """The remainder of the scoring, as a pack's projection before calibration."""
        return Projection.neutral(self.width)


class LinearProjection(InnerProduct):
    """The cosine after centring and a learned map to fewer dimensions."""

    def __init__(self, inputs: int, dimensions: int) -> None:
        super().__init__(inputs)
        if dimensions < 2:
            raise ValueError("dimensions must be at least 2")
        self.width = min(inputs, dimensions)
        self.map = nn.Linear(inputs, self.width)

    def forward(self, vectors: Tensor) -> Tensor:
        mapped: Tensor = self.map(vectors)
        return mapped

    def set_projection(self, centre: Matrix, axes: Matrix) -> None:
        """`axes` are columns, the best first."""
        axes = axes[:, : self.width]
        self.map.load_state_dict(
            {"weight": torch.tensor(axes.T.copy()), "bias": torch.tensor(-centre @ axes)}
        )


def stack_embeddings(encodings: Sequence[Tensor]) -> Tensor:
    if encodings[0].ndim != 1:
        raise InputError("this back end compares vectors, not frames; choose an encoder such as statistics")
    return torch.stack(list(encodings))


def _standardise(encodings: Sequence[Tensor]) -> tuple[Matrix, Matrix, Matrix]:
    """The vectors with zero mean and unit variance in each coordinate, then the mean and the standard deviation."""
    vectors = stack_embeddings(encodings).double().numpy()
    centre, std = vectors.mean(0), vectors.std(0)
    # What never varies is rounding noise, and must not be magnified.
    std = np.where(std > 1e-5 * np.abs(centre) + 1e-12, std, np.inf)
    return (vectors - centre) / std, centre, std


def speaker_means(
    vectors: Matrix, speakers: Sequence[str]
) -> tuple[Matrix, NDArray[np.intp], NDArray[np.intp]]:
    """Each speaker's mean and number of vectors, and each vector's speaker index."""
    _, labels, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    if len(counts) < 2 or counts.max() < 2:
        raise InputError("this back end learns from several speakers with several clips each; add speech")
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, labels, vectors)
    return sums / counts[:, None], counts, labels


class Cosine(InnerProduct):
    """The cosine, after subtracting the mean of the training embeddings."""

    clips = 200
    centre: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.register_buffer("centre", torch.zeros(inputs))

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        self.centre.copy_(stack_embeddings(encodings).mean(0))

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors - self.centre


class Pca(LinearProjection):
    """PCA of the standardised coordinates, with whitened components. It uses no labels."""

    def __init__(self, inputs: int, *, dimensions: int = 40) -> None:
        super().__init__(inputs, dimensions)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        vectors, centre, std = _standardise(encodings)
        variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        # With fewer clips than dimensions, the last components hold only rounding.
        axes /= np.sqrt(np.where(variances > 1e-8, variances, np.inf))
        self.set_projection(centre, axes[:, ::-1] / std[:, None])


class Lda(LinearProjection):
    """LDA: the directions with the most between-speaker variance relative to within-speaker variance."""

    def __init__(self, inputs: int, *, dimensions: int = 64, shrinkage: float = 0.05) -> None:
        """`shrinkage` regularises the within-speaker covariance, which few clips estimate poorly."""
        super().__init__(inputs, dimensions)
        if not 0 < shrinkage <= 1:
            raise ValueError("shrinkage must be above 0 and at most 1")
        self.shrinkage = shrinkage

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        vectors, centre, std = _standardise(encodings)
        means, counts, labels = speaker_means(vectors, speakers)
        residuals = vectors - means[labels]
        within = residuals.T @ residuals / (len(vectors) - len(means))
        isotropic = np.eye(len(within)) * max(within.diagonal().mean(), 1e-9)
        between = (means.T * counts) @ means / len(vectors)
        axes = eigh(between, (1 - self.shrinkage) * within + self.shrinkage * isotropic)[1][:, ::-1]
        self.set_projection(centre, axes / std[:, None])
