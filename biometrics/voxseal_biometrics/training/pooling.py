"""Encoders that learn nothing, so that a front end or a back end can be judged alone."""

import torch
from torch import Tensor

from voxseal_biometrics.training.parts import Encoder


class Statistics(Encoder):
    """Each feature's mean and standard deviation over time."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.width = 2 * inputs

    def forward(self, frames: Tensor) -> Tensor:
        mean = frames.mean(1, keepdim=True)
        return torch.cat([mean[:, 0], ((frames - mean).square().mean(1) + 1e-10).sqrt()], 1)


class Frames(Encoder):
    """Passes the frames on, to a back end that models them."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames
