"""Back ends that keepers can compute: each side becomes a vector on its own, and the score is their product."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize

from voxseal_biometrics.projection import Matrix, Projection
from voxseal_biometrics.training.parts import BackEnd, Scores
from voxseal_errors import InputError


class InnerProduct(BackEnd):
    """The cosine after `forward`, which is the part of it that a pack's graph holds."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.width = inputs

    @abstractmethod
    def forward(self, vectors: Tensor) -> Tensor: ...

    def directions(self, encodings: Sequence[Tensor]) -> Tensor:
        return normalize(self(stacked(encodings)))

    def enroll(self, encodings: Sequence[Tensor]) -> Tensor:
        return normalize(self.directions(encodings).mean(0), dim=0)

    @torch.no_grad()
    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        return (stacked(templates).double() @ self.directions(probes).double().T).numpy()

    def projection(self) -> Projection:
        """The rest of it, as a pack holds that before calibration."""
        return Projection.neutral(self.width)


class Linear(InnerProduct):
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

    def keep(self, centre: Matrix, axes: Matrix) -> None:
        """`axes` are columns, the best first."""
        axes = axes[:, : self.width]
        self.map.load_state_dict(
            {"weight": torch.tensor(axes.T.copy()), "bias": torch.tensor(-centre @ axes)}
        )


def stacked(encodings: Sequence[Tensor]) -> Tensor:
    if encodings[0].ndim != 1:
        raise InputError("this back end compares vectors, not frames; choose an encoder such as statistics")
    return torch.stack(list(encodings))


def standardised(encodings: Sequence[Tensor]) -> tuple[Matrix, Matrix, Matrix]:
    """The vectors with each coordinate's mean 0 and deviation 1, then the mean and the deviation."""
    vectors = stacked(encodings).double().numpy()
    centre, spread = vectors.mean(0), vectors.std(0)
    # What never varies is rounding noise, and must not be magnified.
    spread = np.where(spread > 1e-5 * np.abs(centre) + 1e-12, spread, np.inf)
    return (vectors - centre) / spread, centre, spread


def speaker_means(
    vectors: Matrix, speakers: Sequence[str]
) -> tuple[Matrix, NDArray[np.intp], NDArray[np.intp]]:
    """Each speaker's mean and number of vectors, and each vector's speaker."""
    _, owners, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    if len(counts) < 2 or counts.max() < 2:
        raise InputError("this back end learns from several speakers with several clips each; add speech")
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, owners, vectors)
    return sums / counts[:, None], counts, owners
