"""Probabilistic LDA in its two-covariance form, after LDA and length normalisation.

A vector is its speaker's point plus a recording's deviation, both Gaussian. In the axes where the deviation has
variance 1 and the speakers variance b, the log-likelihood ratio of one speaker against two is, over all axes,

    b / (2b + 1) * (x y - b / (2b + 2) * (x^2 + y^2))  +  log(b + 1) - log(2b + 1) / 2
"""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch
from scipy.linalg import eigh
from torch import Tensor

from voxseal_biometrics.projection import LikelihoodRatio, Matrix, Projection
from voxseal_biometrics.training.components import RunConfig, Scores
from voxseal_biometrics.training.scoring.inner_product import Lda, speaker_means, stack_embeddings

_ITERATIONS = 20
_FLOOR = 1e-7
_MIN_BETWEEN_VARIANCE = 0.001


class Plda(Lda):
    """An enrollment's clips are averaged and scored as one, since clips of one session are not independent."""

    copies = 2  # A pack adds no channel compensation to PLDA's own. Without these, any two calls would match.
    centre: Tensor
    axes: Tensor
    between: Tensor

    def __init__(self, inputs: int, *, dimensions: int = 64, shrinkage: float = 0.05) -> None:
        super().__init__(inputs, dimensions=dimensions, shrinkage=shrinkage)
        self.register_buffer("centre", torch.zeros(self.width))
        self.register_buffer("axes", torch.eye(self.width))
        self.register_buffer("between", torch.ones(self.width))

    @torch.no_grad()
    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        super().fit(encodings, speakers, run)
        fitted = fit_two_covariance(self.directions(encodings).double().numpy(), speakers)
        for buffer, value in zip((self.centre, self.axes, self.between), fitted, strict=True):
            buffer.copy_(torch.tensor(value))

    @torch.no_grad()
    def score(self, templates: Sequence[Tensor], probes: Sequence[Tensor]) -> Scores:
        ratio = self.projection()
        (first, template_terms), (second, probe_terms) = (
            ratio.terms(side.double().numpy())
            for side in (stack_embeddings(templates), self.directions(probes))
        )
        return first @ second.T - template_terms[:, None] - probe_terms

    def projection(self) -> LikelihoodRatio:
        between = self.between.double().numpy()
        constant = (np.log1p(between) - np.log1p(2 * between) / 2).sum()
        fitted = {
            "centre": self.centre.double().numpy(),
            "whitening": self.axes.double().numpy() * np.sqrt(between / (2 * between + 1)),
            "curvature": between / (2 * between + 2),
            "constant": np.array([-constant / 2]),
        }
        return LikelihoodRatio(**asdict(Projection.neutral(self.width)) | fitted)


def fit_two_covariance(vectors: Matrix, speakers: Sequence[str]) -> tuple[Matrix, Matrix, Matrix]:
    """Fit by EM. Returns the mean, the axes as columns, and the between-speaker variance along each."""
    means, counts, labels = speaker_means(vectors, speakers)
    residuals, floor = vectors - means[labels], _FLOOR * np.eye(vectors.shape[1])
    scatter, centre = residuals.T @ residuals, means.mean(0)
    within = scatter / (len(vectors) - len(means))
    # It starts from the method of moments, because it closes in on a small variance only slowly.
    between = np.cov(means.T) - within * np.mean(1 / counts)
    for _ in range(_ITERATIONS):
        variances, axes = eigh(between, within + floor)
        variances = variances.clip(min=_MIN_BETWEEN_VARIANCE)
        inverse, observed = np.linalg.inv(axes), (means - centre) @ axes
        uncertainty = variances / (1 + counts[:, None] * variances)
        latent = counts[:, None] * uncertainty * observed
        errors = observed - latent
        within = (
            scatter + inverse.T @ ((errors.T * counts) @ errors + np.diag(counts @ uncertainty)) @ inverse
        )
        within /= len(vectors)
        between = inverse.T @ (np.cov(latent.T, bias=True) + np.diag(uncertainty.mean(0))) @ inverse
        centre = centre + latent.mean(0) @ inverse
    variances, axes = eigh(between, within + floor)
    return centre, axes, variances.clip(min=0)
