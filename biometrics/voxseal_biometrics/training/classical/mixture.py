"""A mixture of diagonal Gaussians. Fitted to many speakers, it is the universal background model."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn

from voxseal_biometrics.training.classical.rows import sample
from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_errors import InputError

VARIANCE_FLOOR = 0.01
"""As a share of the variance of all frames, so that no Gaussian collapses onto digital silence."""
FRAMES_PER_COMPONENT = 400


class Mixture(nn.Module):
    """Once it is fitted, every method takes frames (..., time, inputs), is differentiable and exports."""

    weights: Tensor
    means: Tensor
    variances: Tensor

    def __init__(self, inputs: int, components: int) -> None:
        super().__init__()
        within("components", components, 1, 4096)
        self.register_buffer("weights", torch.full((components,), 1 / components))
        self.register_buffer("means", torch.zeros(components, inputs))
        self.register_buffer("variances", torch.ones(components, inputs))

    def fit(self, frames: Tensor, seed: int = 0, iterations: int = 20) -> None:
        """EM on a random sample of the frames (time, inputs), whose size grows with the components."""
        components = len(self.weights)
        if len(frames) < max(components, 2):
            raise InputError(
                f"{len(frames)} frames are too few for {components} Gaussians; give more speech or fewer components"
            )
        chosen = sample(frames, components * FRAMES_PER_COMPONENT, seed).detach().cpu()
        scale = Scale(frames.shape[1])
        scale.fit(chosen)
        mixture = GaussianMixture(
            components,
            covariance_type="diag",
            reg_covar=VARIANCE_FLOOR,
            max_iter=iterations,
            init_params="k-means++",
            random_state=seed,
        )
        with stopping_early():
            mixture.fit(scale(chosen).double().numpy())
        self.weights.copy_(torch.tensor(mixture.weights_))
        self.means.copy_(torch.tensor(mixture.means_) * scale.deviation + scale.mean)
        self.variances.copy_(torch.tensor(mixture.covariances_) * scale.deviation**2)

    def fit_aligned(self, frames: Tensor, posteriors: Tensor) -> None:
        """One Gaussian for each class of another model's posteriors (time, components)."""
        scale = Scale(frames.shape[1])
        scale.fit(frames)
        frames = scale(frames)
        # One imagined frame, spread like all the others, defines a class that was never heard.
        counts = posteriors.sum(0)[:, None] + 1
        means = posteriors.T @ frames / counts
        variances = (posteriors.T @ frames**2 + 1) / counts - means**2 + VARIANCE_FLOOR
        self.weights.copy_(counts[:, 0] / counts.sum())
        self.means.copy_(means * scale.deviation + scale.mean)
        self.variances.copy_(variances * scale.deviation**2)

    def forward(self, frames: Tensor) -> Tensor:
        """The log of each component's weight times its density: (..., time, components)."""
        # The square is expanded into two products, which lose precision unless they are taken near zero.
        centre = (self.weights[:, None] * self.means).sum(0)
        frames, means, precisions = frames - centre, self.means - centre, 1 / self.variances
        constants = (
            self.weights.log() - (means**2 * precisions + (2 * math.pi * self.variances).log()).sum(1) / 2
        )
        return frames @ (means * precisions).T - frames**2 @ (precisions / 2).T + constants

    def log_likelihoods(self, frames: Tensor) -> Tensor:
        """(..., time)."""
        return self.forward(frames).logsumexp(-1)

    def posteriors(self, frames: Tensor) -> Tensor:
        """(..., time, components)."""
        return self.forward(frames).softmax(-1)

    def statistics(self, frames: Tensor, posteriors: Tensor) -> tuple[Tensor, Tensor]:
        """Baum-Welch statistics: each component's count, and its frames' summed distance from its mean.

        The distances (..., components, inputs) are in the component's standard deviations.
        """
        counts = posteriors.sum(-2)
        sums = posteriors.transpose(-1, -2) @ frames
        return counts, (sums - counts[..., None] * self.means) / self.variances.sqrt()

    def shifts(self, frames: Tensor, relevance: float) -> Tensor:
        """How far MAP adaptation to the frames moves each mean, in standard deviations."""
        counts, distances = self.statistics(frames, self.posteriors(frames))
        return distances / (counts[..., None] + relevance)


@contextmanager
def stopping_early() -> Iterator[None]:
    """A fixed number of iterations is part of these methods, so scikit-learn need not warn of it."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield
