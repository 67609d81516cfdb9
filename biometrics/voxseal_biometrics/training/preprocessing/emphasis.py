"""Pre-emphasis, which lifts the high frequencies that the glottis leaves weak."""

import torch
from torch import Tensor

from voxseal_biometrics.encoders.features import EMPHASIS
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within


def emphasised(samples: Tensor, coefficient: float, axis: int) -> Tensor:
    """The first sample stands in for the one before it."""
    earlier = torch.cat([samples.narrow(axis, 0, 1), samples.narrow(axis, 0, samples.shape[axis] - 1)], axis)
    return torch.sub(samples, earlier, alpha=coefficient)


class PreEmphasis(FrontEnd):
    def __init__(self, inputs: int, *, coefficient: float = EMPHASIS) -> None:
        super().__init__(inputs)
        waveform(inputs)
        within("coefficient", coefficient, 0, 1)
        self.coefficient = coefficient

    def forward(self, signal: Tensor) -> Tensor:
        return emphasised(signal, self.coefficient, axis=1)
