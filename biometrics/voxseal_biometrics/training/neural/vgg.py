"""After VGG-13 (Farsiani et al., 2022): five pairs of 3 x 3 convolutions with 2 x 2 pooling between them."""

import math
from typing import ClassVar

from torch import nn

from voxseal_biometrics.training.neural.layers import (
    AsFrames,
    AsImage,
    Mean,
    Standardise,
    embedding,
    over_image,
)
from voxseal_biometrics.training.neural.network import Network


class Vgg(Network):
    name = "vgg"
    defaults: ClassVar = {"channels": 8, "seconds": 0.66}

    def build(self, inputs: int, channels: int) -> nn.Module:
        layers, before = nn.Sequential(Standardise(inputs), AsImage()), 1
        for pair, maps in enumerate(channels * factor for factor in (1, 2, 4, 8, 8)):
            if pair:
                layers.append(nn.MaxPool2d(2, ceil_mode=True))
            layers.extend([*over_image(before, maps), *over_image(maps, maps)])
            before = maps
        return layers.extend([AsFrames(), Mean(), *embedding(before * math.ceil(inputs / 16), self.width)])
