"""CNN-GRU (Ye and Yang, 2021): convolutions shrink the spectrogram, and GRUs read what is left in order."""

import math

from torch import nn

from voxseal_biometrics.training.neural.layers import (
    AsFrames,
    AsImage,
    Mean,
    Recurrent,
    Standardise,
    embedding,
    frames_in,
    over_image,
)
from voxseal_biometrics.training.neural.network import Network


class CnnGru(Network):
    name = "cnn-gru"

    def build(self, inputs: int, channels: int) -> nn.Module:
        maps = max(1, channels // 8)
        return nn.Sequential(
            Standardise(inputs),
            AsImage(),
            *over_image(1, maps, 5, stride=2),
            *over_image(maps, 2 * maps, stride=2),
            AsFrames(),
            Recurrent(
                nn.GRU(2 * maps * math.ceil(inputs / 4), channels, num_layers=2, batch_first=True),
                math.ceil(frames_in(self.plan.seconds) / 4),
            ),
            Mean(),
            *embedding(channels, self.width),
        )
