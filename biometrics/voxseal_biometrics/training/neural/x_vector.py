"""The x-vector (Snyder et al., 2018): five time-delay layers that span 15 frames, statistics, an affine layer."""

from torch import nn

from voxseal_biometrics.training.neural.layers import (
    AsChannels,
    AsFrames,
    MeanAndDeviation,
    Standardise,
    embedding,
    over_time,
)
from voxseal_biometrics.training.neural.network import Network


class XVector(Network):
    name = "x-vector"

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            Standardise(inputs),
            AsChannels(),
            *over_time(inputs, channels, 5),
            *over_time(channels, channels, 3, dilation=2),
            *over_time(channels, channels, 3, dilation=3),
            *over_time(channels, channels),
            *over_time(channels, 3 * channels),
            AsFrames(),
            MeanAndDeviation(),
            *embedding(6 * channels, self.width),
        )
