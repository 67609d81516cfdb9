"""Encoders that treat the spectrogram as an image: VGG, and a ResNet with self-attention."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from voxseal_biometrics.training.neural.encoder import NeuralEncoder
from voxseal_biometrics.training.neural.layers import (
    ChannelsToFrames,
    FramesToImage,
    MeanPooling,
    Standardise,
    conv_block,
    embedding_head,
)

_ATTENTION_HOPS = 4


class Vgg(NeuralEncoder):
    """After VGG-13 (Farsiani et al., 2022): five pairs of 3 x 3 convolutions with 2 x 2 pooling between them."""

    name = "vgg"
    defaults: ClassVar = {"channels": 8, "seconds": 0.66}

    def build(self, inputs: int, channels: int) -> nn.Module:
        layers, previous = nn.Sequential(Standardise(inputs), FramesToImage()), 1
        for pair, maps in enumerate(channels * factor for factor in (1, 2, 4, 8, 8)):
            if pair:
                layers.append(nn.MaxPool2d(2, ceil_mode=True))
            layers.extend([*conv_block(previous, maps), *conv_block(maps, maps)])
            previous = maps
        return layers.extend(
            [
                ChannelsToFrames(),
                MeanPooling(),
                *embedding_head(previous * math.ceil(inputs / 16), self.width),
            ]
        )


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *conv_block(inputs, outputs, stride=stride), *conv_block(outputs, outputs)[:-1]
        )
        same = stride == 1 and inputs == outputs
        self.shortcut = nn.Sequential(*([] if same else conv_block(inputs, outputs, 1, stride=stride)[:-1]))

    def forward(self, signal: Tensor) -> Tensor:
        return torch.relu(self.branch(signal) + self.shortcut(signal))


class SelfAttention(nn.Module):
    """Maps frames H to softmax(W2 tanh(W1 H')) H: one weighted mean over time for each attention hop."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.scores = nn.Sequential(
            nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, _ATTENTION_HOPS, bias=False)
        )

    def forward(self, frames: Tensor) -> Tensor:
        weights: Tensor = self.scores(frames).softmax(1)
        return weights.transpose(1, 2) @ frames


class AttentiveResNet(NeuralEncoder):
    """An et al., 2019: a ResNet with structured self-attention over time, whose hops are then averaged."""

    name = "resnet-attention"
    defaults: ClassVar = {"channels": 16}

    def build(self, inputs: int, channels: int) -> nn.Module:
        features = 4 * channels * math.ceil(inputs / 8)
        return nn.Sequential(
            Standardise(inputs),
            FramesToImage(),
            *conv_block(1, channels, 5, stride=2),
            ResidualBlock(channels, channels, 1),
            ResidualBlock(channels, 2 * channels, 2),
            ResidualBlock(2 * channels, 4 * channels, 2),
            ChannelsToFrames(),
            SelfAttention(features, 4 * channels),
            MeanPooling(),
            *embedding_head(features, self.width),
        )
