"""The d-vector (Variani et al., 2014), and the j-vector (Chen et al., 2015), which learns the text as well.

Fully connected layers classify each frame in its context. A recording's vector is the mean of their last hidden
layer's outputs, each of unit length.
"""

from typing import ClassVar

from torch import Tensor, nn
from torch.nn.functional import normalize

from voxseal_biometrics.training.neural.layers import AsChannels, AsFrames, Context, Standardise, over_time
from voxseal_biometrics.training.neural.network import Network

_CONTEXT = 11


class DVector(Network):
    name = "d-vector"
    defaults: ClassVar = {"objective": "softmax", "channels": 256}

    def build(self, inputs: int, channels: int) -> nn.Module:
        return nn.Sequential(
            Standardise(inputs),
            Context(_CONTEXT, stride=4),
            AsChannels(),
            *over_time(_CONTEXT * inputs, channels),
            *over_time(channels, channels),
            *over_time(channels, channels),
            AsFrames(),
            nn.Linear(channels, self.width),
        )

    def views(self, frames: Tensor) -> Tensor:
        return super().forward(frames)

    def forward(self, frames: Tensor) -> Tensor:
        return normalize(self.views(frames), dim=-1).mean(1)


class JVector(DVector):
    name = "j-vector"
    defaults: ClassVar = DVector.defaults | {"text": 1}
