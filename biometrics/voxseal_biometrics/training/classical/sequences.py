"""Text-dependent back ends, which model the order of frames: dynamic time warping and a left-to-right HMM."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from torch import Tensor

from voxseal_biometrics.training.classical.frames import FrameBackEnd, FrameBatch, concatenate_frames
from voxseal_biometrics.training.classical.gmm import DiagonalGmm
from voxseal_biometrics.training.components import RunConfig, Scores, check_range
from voxseal_biometrics.training.preprocessing.normalisation import StandardScaler
from voxseal_errors import UnavailableError

if TYPE_CHECKING:
    from hmmlearn.hmm import GaussianHMM

Frames = NDArray[np.float64]

_BAUM_WELCH_ITERATIONS = 5


class Dtw(FrameBackEnd):
    """A template is the enrollment recordings themselves. The score is minus the DTW distance to the nearest."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.scale = StandardScaler(inputs)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        self.scale.fit(concatenate_frames(encodings))

    def enroll(self, encodings: Sequence[Tensor]) -> list[Frames]:
        return [self.scale(concatenate_frames([frames])).double().numpy() for frames in encodings]

    def score(self, templates: Sequence[list[Frames]], probes: Sequence[Tensor]) -> Scores:
        valid = self.enroll(probes)
        return -np.array(
            [
                np.min([dtw_distances(reference, valid) for reference in template], axis=0)
                for template in templates
            ]
        )


def dtw_distances(reference: Frames, probes: Sequence[Frames]) -> Scores:
    """The mean Euclidean distance along each probe's cheapest path, with Sakoe and Chiba's symmetric steps.

    A diagonal step counts twice, so every path has the same total weight. Only one row of costs is kept.
    """
    frames, lengths = np.concatenate(probes), np.array([len(probe) for probe in probes])
    valid = np.arange(lengths.max()) < lengths[:, None]
    distances = np.zeros(valid.shape)
    costs = np.full((len(probes), 1 + lengths.max()), np.inf)
    costs[:, 0] = 0
    for frame in reference:
        distances[valid] = cdist(frame[None], frames)[0]
        entering = distances + np.minimum(costs[:, :-1] + distances, costs[:, 1:])
        # Walking along the row costs a difference of running sums, so the best place to enter is a running minimum.
        cumulative = distances.cumsum(1)
        costs[:, 1:] = cumulative + np.minimum.accumulate(entering - cumulative, axis=1)
        costs[:, 0] = np.inf
    return np.asarray(costs[np.arange(len(probes)), lengths] / (len(reference) + lengths))


class Hmm(FrameBackEnd):
    """An HMM of one speaker saying one phrase. The score is the log-likelihood per frame, less the UBM's.

    A few repetitions cannot estimate a variance, so each state has the UBM's as a prior, worth `relevance`
    frames.
    """

    def __init__(self, inputs: int, *, states: int = 8, relevance: float = 16, components: int = 16) -> None:
        super().__init__(inputs)
        if not find_spec("hmmlearn"):
            raise UnavailableError(
                "the hmm back end needs hmmlearn, which the train extra leaves out on Python 3.14 because it has "
                "no wheel there; with a C++ compiler, run: pip install hmmlearn"
            )
        check_range("states", states, 1, 100)
        check_range("relevance", relevance, 0.01, 1000)
        self.states, self.relevance = states, relevance
        self.scale = StandardScaler(inputs)
        self.background = DiagonalGmm(inputs, components)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        frames = concatenate_frames(encodings)
        self.scale.fit(frames)
        self.background.fit(self.scale(frames), run.seed)

    def enroll(self, encodings: Sequence[Tensor]) -> "GaussianHMM":
        from hmmlearn.hmm import GaussianHMM

        frames, lengths = self.scale(concatenate_frames(encodings)), [len(encoding) for encoding in encodings]
        states = min(self.states, *lengths)
        alignment = torch.cat([torch.arange(length) * states // length for length in lengths])
        means = torch.stack([frames[alignment == state].mean(0) for state in range(states)]).double().numpy()
        variances = (self.background.weights @ self.background.variances).double().numpy()
        transitions = np.eye(states) + np.eye(states, k=1)
        model = GaussianHMM(
            states,
            transmat_prior=1 + transitions,
            means_prior=means,
            means_weight=1e-3,
            covars_prior=self.relevance * variances,
            covars_weight=self.relevance + 1,
            n_iter=1,
            params="tmc",
            init_params="",
        )
        model.startprob_, model.transmat_ = np.eye(states)[0], transitions / transitions.sum(1, keepdims=True)
        model.means_, model.covars_ = means, np.tile(variances, (states, 1))
        # One Baum-Welch step a call: hmmlearn watches the likelihood without the priors, and warns if that falls.
        for _ in range(_BAUM_WELCH_ITERATIONS):
            model.fit(frames.double().numpy(), lengths)
        return model

    def score(self, templates: Sequence["GaussianHMM"], probes: Sequence[Tensor]) -> Scores:
        scaled = [self.scale(probe) for probe in probes]
        target = [[model.score(probe.numpy()) / len(probe) for probe in scaled] for model in templates]
        return np.subtract(target, FrameBatch(scaled).mean(self.background.log_likelihoods))
