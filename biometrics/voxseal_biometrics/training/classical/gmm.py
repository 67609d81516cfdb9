"""Gaussian mixture models: the universal background model (UBM), GMM and GMM-UBM scoring, and supervectors."""

import copy
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn

from voxseal_biometrics.training.classical.frames import (
    FrameBackEnd,
    FrameBatch,
    concatenate_frames,
    subsample,
)
from voxseal_biometrics.training.components import Encoder, FeatureExtractor, RunConfig, Scores, check_range
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.preprocessing.normalisation import StandardScaler
from voxseal_errors import InputError

VARIANCE_FLOOR = 0.01
"""As a share of the variance of all frames, so that no Gaussian collapses onto digital silence."""
FRAMES_PER_COMPONENT = 400

_MIN_FRAMES_PER_COMPONENT = 20
_UTTERANCES_PER_COMPONENT = 6


class DiagonalGmm(nn.Module):
    """A GMM with diagonal covariances. Scoring takes frames (..., time, inputs), is differentiable and exports."""

    weights: Tensor
    means: Tensor
    variances: Tensor

    def __init__(self, inputs: int, components: int) -> None:
        super().__init__()
        check_range("components", components, 1, 4096)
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
        chosen = subsample(frames, components * FRAMES_PER_COMPONENT, seed).detach().cpu()
        scale = StandardScaler(frames.shape[1])
        scale.fit(chosen)
        mixture = GaussianMixture(
            components,
            covariance_type="diag",
            reg_covar=VARIANCE_FLOOR,
            max_iter=iterations,
            init_params="k-means++",
            random_state=seed,
        )
        with ignore_convergence_warnings():
            mixture.fit(scale(chosen).double().numpy())
        self.weights.copy_(torch.tensor(mixture.weights_))
        self.means.copy_(torch.tensor(mixture.means_) * scale.deviation + scale.mean)
        self.variances.copy_(torch.tensor(mixture.covariances_) * scale.deviation**2)

    def fit_aligned(self, frames: Tensor, posteriors: Tensor) -> None:
        """One Gaussian for each class of another model's posteriors (time, components)."""
        scale = StandardScaler(frames.shape[1])
        scale.fit(frames)
        frames = scale(frames)
        # A pseudo-count of one frame with the global variance keeps an empty class defined.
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
        """Each frame's log-likelihood, (..., time)."""
        return self.forward(frames).logsumexp(-1)

    def posteriors(self, frames: Tensor) -> Tensor:
        """Each frame's posterior over the components, (..., time, components)."""
        return self.forward(frames).softmax(-1)

    def statistics(self, frames: Tensor, posteriors: Tensor) -> tuple[Tensor, Tensor]:
        """The zeroth-order and the first-order Baum-Welch statistics.

        The first-order ones (..., components, inputs) are centred on each component's mean, in its standard
        deviations.
        """
        counts = posteriors.sum(-2)
        sums = posteriors.transpose(-1, -2) @ frames
        return counts, (sums - counts[..., None] * self.means) / self.variances.sqrt()

    def shifts(self, frames: Tensor, relevance: float) -> Tensor:
        """How far MAP adaptation to the frames moves each mean, in standard deviations."""
        counts, first_order = self.statistics(frames, self.posteriors(frames))
        return first_order / (counts[..., None] + relevance)


@contextmanager
def ignore_convergence_warnings() -> Iterator[None]:
    """A fixed number of iterations is part of these methods, so scikit-learn need not warn of it."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


class Gmm(FrameBackEnd):
    """Fits each speaker's GMM by maximum likelihood. The score is the log-likelihood ratio to the UBM."""

    def __init__(self, inputs: int, *, components: int = 16) -> None:
        super().__init__(inputs)
        self.background = DiagonalGmm(inputs, components)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        self.background.fit(concatenate_frames(encodings), run.seed)

    def enroll(self, encodings: Sequence[Tensor]) -> DiagonalGmm:
        frames = concatenate_frames(encodings)
        supported = max(1, len(frames) // _MIN_FRAMES_PER_COMPONENT)
        speaker = DiagonalGmm(frames.shape[1], min(len(self.background.weights), supported))
        speaker.fit(frames)
        return speaker

    def score(self, templates: Sequence[DiagonalGmm], probes: Sequence[Tensor]) -> Scores:
        batch = FrameBatch(probes)
        target = [batch.mean(speaker.log_likelihoods) for speaker in templates]
        return np.array(target) - batch.mean(self.background.log_likelihoods)


class GmmUbm(Gmm):
    """Each speaker's GMM is the UBM with MAP-adapted means."""

    def __init__(self, inputs: int, *, components: int = 64, relevance: float = 16) -> None:
        super().__init__(inputs, components=components)
        check_range("relevance", relevance, 0.01, 1000)
        self.relevance = relevance

    def enroll(self, encodings: Sequence[Tensor]) -> DiagonalGmm:
        speaker = copy.deepcopy(self.background)
        speaker.means += (
            speaker.shifts(concatenate_frames(encodings), self.relevance) * speaker.variances.sqrt()
        )
        return speaker


class Supervector(Encoder):
    """The UBM's means, MAP-adapted to a recording and concatenated.

    They are scaled so that half the squared distance between two supervectors bounds the KL divergence of their
    GMMs.
    """

    def __init__(self, inputs: int, *, components: int = 64, relevance: float = 4) -> None:
        super().__init__(inputs)
        check_range("relevance", relevance, 0.01, 1000)
        self.background = DiagonalGmm(inputs, components)
        self.relevance, self.width = relevance, components * inputs

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        fit_ubm(self.background, corpus, extract, run)

    def forward(self, frames: Tensor) -> Tensor:
        shifts = self.background.shifts(frames, self.relevance)
        return (shifts * self.background.weights[:, None].sqrt()).flatten(1)


def fit_ubm(background: DiagonalGmm, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
    chosen = _sample_utterances(corpus.training, len(background.weights) * _UTTERANCES_PER_COMPONENT, run)
    background.fit(torch.cat(list(frames_of(chosen, extract))), run.seed)


def _sample_utterances(utterances: Sequence[Utterance], limit: int, run: RunConfig) -> list[Utterance]:
    return [
        utterances[index] for index in np.random.default_rng(run.seed).permutation(len(utterances))[:limit]
    ]


def frames_of(utterances: Sequence[Utterance], extract: FeatureExtractor) -> Iterator[Tensor]:
    """Each utterance's frames (time, inputs)."""
    for utterance in utterances:
        with torch.no_grad():
            frames = extract(torch.tensor(utterance.samples)[None])[0]
        yield frames
