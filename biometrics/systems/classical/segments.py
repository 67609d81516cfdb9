"""Cuts a recording into examples, so that a classifier has more than a handful from each person."""

import torch
from torch import Tensor

from biometrics.systems.classical.rows import require_positive
from biometrics.systems.parts import Encoder


class Segments(Encoder):
    """The mean and deviation of each run of `length` frames: (batch, segments, 2 * inputs)."""

    unservable = "gives a row for each stretch of a recording, and a pack holds one vector"

    def __init__(self, inputs: int, *, length: int = 100, hop: int = 20) -> None:
        super().__init__(inputs)
        require_positive(length=length, hop=hop)
        self.length, self.hop, self.width = length, hop, 2 * inputs

    def forward(self, frames: Tensor) -> Tensor:
        runs = frames.unfold(1, min(self.length, frames.shape[1]), self.hop)
        means = runs.mean(-1, keepdim=True)
        return torch.cat([means[..., 0], (runs - means).square().mean(-1).sqrt()], -1)
