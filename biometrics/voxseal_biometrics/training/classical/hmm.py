"""A left-to-right hidden Markov model of one speaker saying one phrase."""

from collections.abc import Sequence

import numpy as np
import torch
from hmmlearn.hmm import GaussianHMM
from torch import Tensor

from voxseal_biometrics.training.classical.mixture import Mixture
from voxseal_biometrics.training.classical.rows import FrameModel, Rows, joined
from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run

_ITERATIONS = 5


class HiddenMarkov(FrameModel):
    """The score is the forward log-likelihood per frame, less a background mixture's.

    A few repetitions cannot fix a variance, so each state starts with `relevance` frames' worth of the background's.
    """

    def __init__(self, inputs: int, *, states: int = 8, relevance: float = 16, components: int = 16) -> None:
        super().__init__(inputs)
        within("states", states, 1, 100)
        within("relevance", relevance, 0.01, 1000)
        self.states, self.relevance = states, relevance
        self.scale = Scale(inputs)
        self.background = Mixture(inputs, components)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        frames = joined(encodings)
        self.scale.fit(frames)
        self.background.fit(self.scale(frames), run.seed)

    def enroll(self, encodings: Sequence[Tensor]) -> GaussianHMM:
        frames, lengths = self.scale(joined(encodings)), [len(one) for one in encodings]
        states = min(self.states, *lengths)
        evenly = torch.cat([torch.arange(length) * states // length for length in lengths])
        means = torch.stack([frames[evenly == state].mean(0) for state in range(states)]).double().numpy()
        variances = (self.background.weights @ self.background.variances).double().numpy()
        steps = np.eye(states) + np.eye(states, k=1)
        model = GaussianHMM(
            states,
            transmat_prior=1 + steps,
            means_prior=means,
            means_weight=1e-3,
            covars_prior=self.relevance * variances,
            covars_weight=self.relevance + 1,
            n_iter=1,
            params="tmc",
            init_params="",
        )
        model.startprob_, model.transmat_ = np.eye(states)[0], steps / steps.sum(1, keepdims=True)
        model.means_, model.covars_ = means, np.tile(variances, (states, 1))
        # One Baum-Welch step a call: hmmlearn watches the likelihood without the priors, and warns if that falls.
        for _ in range(_ITERATIONS):
            model.fit(frames.double().numpy(), lengths)
        return model

    def score(self, templates: Sequence[GaussianHMM], probes: Sequence[Tensor]) -> Scores:
        scaled = [self.scale(probe) for probe in probes]
        claimed = [[model.score(probe.numpy()) / len(probe) for probe in scaled] for model in templates]
        return np.subtract(claimed, Rows(scaled).mean(self.background.log_likelihoods))
