"""How fast features change."""

import torch
from scipy.signal import savgol_coeffs
from torch import Tensor

from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.preprocessing.tensors import constant, filtered


class Deltas(FrontEnd):
    """Appends each feature's least-squares slope over `span` frames each way, and then that slope's own."""

    def __init__(self, inputs: int, *, order: int = 2, span: int = 2) -> None:
        super().__init__(inputs)
        within("order", order, 1, 3)
        within("span", span, 1, 20)
        self.order, self.span, self.width = order, span, inputs * (order + 1)
        self.taps = constant(savgol_coeffs(2 * span + 1, 1, deriv=1, use="dot"))

    def forward(self, signal: Tensor) -> Tensor:
        tracks = [signal]
        for _ in range(self.order):
            tracks.append(filtered(tracks[-1], self.taps, self.span))
        return torch.cat(tracks, -1)
