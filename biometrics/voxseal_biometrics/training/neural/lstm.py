"""The end-to-end LSTM (Heigold et al., 2016; Wan et al., 2018), trained on the comparison that it is used for.

Each window of a recording gives the LSTM's last output, and their projections are averaged.
"""

import math
from typing import ClassVar

import torch
from torch import nn

from voxseal_biometrics.training.neural.layers import (
    Context,
    Mean,
    Recurrent,
    Standardise,
    embedding,
    frames_in,
)
from voxseal_biometrics.training.neural.network import Network


class EndToEndLstm(Network):
    name = "lstm"
    defaults: ClassVar = {"objective": "ge2e", "channels": 128}

    def build(self, inputs: int, channels: int) -> nn.Module:
        cells = nn.LSTM(2 * inputs, channels, num_layers=2, batch_first=True)
        with torch.no_grad():
            # Forget gates start open, or the last output would hardly depend on the window's beginning.
            for layer in range(cells.num_layers):
                cells.get_parameter(f"bias_hh_l{layer}")[channels : 2 * channels] = 2
        return nn.Sequential(
            Standardise(inputs),
            Context(2, stride=2),
            Recurrent(cells, math.ceil(frames_in(self.plan.seconds) / 2), last=True),
            Mean(),
            *embedding(channels, self.width),
        )
