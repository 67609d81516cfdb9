"""Feed-forward encoders: the d-vector, the j-vector and the x-vector."""

from typing import ClassVar

from torch import Tensor, nn
from torch.nn.functional import normalize

from voxseal_biometrics.training.neural.encoder import NeuralEncoder
from voxseal_biometrics.training.neural.layers import (
    ChannelsToFrames,
    FramesToChannels,
    SpliceFrames,
    Standardise,
    StatisticsPooling,
    embedding_head,
    tdnn_block,
)

_CONTEXT = 11


class DVector(NeuralEncoder):
    """Variani et al., 2014. Fully connected layers classify each frame in its context.

    A recording's embedding is the mean of the last hidden layer's outputs, each of unit length.
    """

    name = "d-vector"
    defaults: ClassVar = {"objective": "softmax", "channels": 256}

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            Standardise(inputs),
            SpliceFrames(_CONTEXT, stride=4),
            FramesToChannels(),
            *tdnn_block(_CONTEXT * inputs, channels),
            *tdnn_block(channels, channels),
            *tdnn_block(channels, channels),
            ChannelsToFrames(),
            nn.Linear(channels, self.width),
        )

    def training_embeddings(self, frames: Tensor) -> Tensor:
        return super().forward(frames)

    def forward(self, frames: Tensor) -> Tensor:
        return normalize(self.training_embeddings(frames), dim=-1).mean(1)


class JVector(DVector):
    """Chen et al., 2015: a d-vector that is trained to classify the text as well."""

    name = "j-vector"
    defaults: ClassVar = DVector.defaults | {"text": 1}


class XVector(NeuralEncoder):
    """Snyder et al., 2018: five TDNN layers that span 15 frames, statistics pooling and an affine layer."""

    name = "x-vector"

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            Standardise(inputs),
            FramesToChannels(),
            *tdnn_block(inputs, channels, 5),
            *tdnn_block(channels, channels, 3, dilation=2),
            *tdnn_block(channels, channels, 3, dilation=3),
            *tdnn_block(channels, channels),
            *tdnn_block(channels, 3 * channels),
            ChannelsToFrames(),
            StatisticsPooling(),
            *embedding_head(6 * channels, self.width),
        )
