"""Puts every coordinate on one scale, for the methods that measure plain distances."""

import torch
from torch import Tensor, nn


class Scale(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("deviation", torch.ones(inputs))

    def fit(self, rows: Tensor) -> None:
        deviation, mean = torch.std_mean(rows, dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(deviation > 0, deviation, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.deviation
