"""The end-to-end LSTM (Heigold et al., 2016; Wan et al., 2018), trained on the comparison that it is used for.

Each window of a recording gives the LSTM's last output, and their projections are averaged.
"""

from typing import ClassVar

import torch
from torch import Tensor, nn

from biometrics.systems.neural.layers import Context, Mean, Recurrent, Standardise, embedding
from biometrics.systems.neural.network import Network

WINDOW = 24
"""In steps of two frames."""


class _Windows(nn.Module):
    """Frames to the last output of each window. The final window is completed from the recording's start."""

    def __init__(self, cells: nn.LSTM) -> None:
        super().__init__()
        self.recurrent = Recurrent(cells)

    def forward(self, frames: Tensor) -> Tensor:
        batch, length, inputs = frames.shape
        count = (length + WINDOW - 1) // WINDOW
        windows = frames[:, torch.arange(count * WINDOW, device=frames.device) % length]
        last: Tensor = self.recurrent(windows.reshape(batch * count, WINDOW, inputs))[:, -1]
        return last.reshape(batch, count, -1)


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
            _Windows(cells),
            Mean(),
            *embedding(channels, self.width),
        )
