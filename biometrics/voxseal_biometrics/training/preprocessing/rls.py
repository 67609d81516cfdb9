"""An adaptive noise canceller, fitted by recursive least squares."""

import numpy as np
from torch import Tensor

from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.recursion import Array, compiled, each_clip
from voxseal_biometrics.training.preprocessing.tensors import FLOOR

RIDGE = 0.01
"""The first weight of the penalty on the filter, for a clip of unit power."""
_MOST_DOUBT = 1e5


class RlsFilter(FrontEnd):
    """One microphone gives no noise reference, so this is a line enhancer: its reference is the clip's own past.

    It returns what that past predicts, which voiced speech is and broadband noise is not.
    """

    unservable = "updates its filter at every sample, a recursion that is not exported"

    def __init__(self, inputs: int, *, order: int = 8, delay: int = 1, forgetting: float = 0.998) -> None:
        super().__init__(inputs)
        waveform(inputs)
        within("order", order, 1, 64)
        within("delay", delay, 1, 400)
        within("forgetting", forgetting, 0.99, 1)
        self.order, self.delay, self.forgetting = order, delay, float(forgetting)

    def forward(self, signal: Tensor) -> Tensor:
        return each_clip(self._enhanced, signal)

    def _enhanced(self, clip: Array) -> Array:
        level = max(float(np.sqrt(np.mean(clip**2))), FLOOR)
        samples = np.pad(clip[:, 0] / level, (self.order + self.delay - 1, 0))
        predicted = np.empty(len(clip))
        compiled(_predict)(
            samples, predicted, np.eye(self.order) / RIDGE, *np.zeros((2, self.order)), self.forgetting
        )
        # At a sudden onset the filter rests on a few samples, and its guesses can overshoot many times.
        return np.asarray(np.clip(level * predicted[:, None], clip.min(), clip.max()))


def _predict(
    samples: Array,
    predicted: Array,
    inverse: Array,
    weights: Array,
    gain: Array,
    forgetting: float,
) -> None:
    """`inverse` is that of the reference's weighted correlation matrix. Each guess precedes its update."""
    order, lead = len(weights), len(samples) - len(predicted)
    for now in range(len(predicted)):
        guess = surprise = trace = 0.0
        for i in range(order):
            total = 0.0
            for j in range(order):
                total += inverse[i, j] * samples[now + j]
            gain[i] = total
            surprise += total * samples[now + i]
            guess += weights[i] * samples[now + i]
            trace += inverse[i, i]
        predicted[now] = guess
        # Forgetting with nothing to learn, as in silence, would grow the inverse until it overflowed.
        memory = forgetting if trace <= _MOST_DOUBT else 1.0
        share, growth = 1 / (memory + surprise), 1 / memory
        for i in range(order):
            weights[i] += gain[i] * share * (samples[now + lead] - guess)
            for j in range(order):
                inverse[i, j] = (inverse[i, j] - gain[i] * gain[j] * share) * growth
