"""A ResNet with structured self-attention over time, whose hops are then averaged (An et al., 2019)."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from voxseal_biometrics.training.neural.layers import (
    AsFrames,
    AsImage,
    Mean,
    Standardise,
    embedding,
    over_image,
)
from voxseal_biometrics.training.neural.network import Network

_HOPS = 4


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *over_image(inputs, outputs, stride=stride), *over_image(outputs, outputs)[:-1]
        )
        same = stride == 1 and inputs == outputs
        self.shortcut = nn.Sequential(*([] if same else over_image(inputs, outputs, 1, stride=stride)[:-1]))

    def forward(self, signal: Tensor) -> Tensor:
        return torch.relu(self.branch(signal) + self.shortcut(signal))


class SelfAttention(nn.Module):
    """Frames H to softmax(W2 tanh(W1 H')) H: for each hop, a mean under weights of its own."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.scores = nn.Sequential(
            nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, _HOPS, bias=False)
        )

    def forward(self, frames: Tensor) -> Tensor:
        weights: Tensor = self.scores(frames).softmax(1)
        return weights.transpose(1, 2) @ frames


class AttentiveResNet(Network):
    name = "resnet-attention"
    defaults: ClassVar = {"channels": 16}

    def build(self, inputs: int, channels: int) -> nn.Module:
        features = 4 * channels * math.ceil(inputs / 8)
        return nn.Sequential(
            Standardise(inputs),
            AsImage(),
            *over_image(1, channels, 5, stride=2),
            Block(channels, channels, 1),
            Block(channels, 2 * channels, 2),
            Block(2 * channels, 4 * channels, 2),
            AsFrames(),
            SelfAttention(features, 4 * channels),
            Mean(),
            *embedding(features, self.width),
        )
