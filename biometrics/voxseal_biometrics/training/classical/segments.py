"""Cuts a recording into examples, so that a classifier has more than a handful from each person."""

import torch
from torch import Tensor

from voxseal_biometrics.training.parts import Encoder
from voxseal_biometrics.training.preprocessing.checks import within


class Segments(Encoder):
    """The mean and deviation of each run of `length` frames: (batch, segments, 2 * inputs)."""

    unservable = "gives a row for each stretch of a recording, and a pack holds one vector"

    def __init__(self, inputs: int, *, length: int = 100, hop: int = 20) -> None:
        super().__init__(inputs)
        within("length", length, 1, 1200)
        within("hop", hop, 1, 1200)
        self.length, self.hop, self.width = length, hop, 2 * inputs

    def forward(self, frames: Tensor) -> Tensor:
        runs = frames.unfold(1, min(self.length, frames.shape[1]), self.hop)
        means = runs.mean(-1, keepdim=True)
        return torch.cat([means[..., 0], (runs - means).square().mean(-1).sqrt()], -1)
