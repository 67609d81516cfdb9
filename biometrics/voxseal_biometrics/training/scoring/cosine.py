"""The cosine, about the mean of the training speakers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import InnerProduct, stacked


class Cosine(InnerProduct):
    clips = 200
    centre: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.register_buffer("centre", torch.zeros(inputs))

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        self.centre.copy_(stacked(encodings).mean(0))

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors - self.centre
