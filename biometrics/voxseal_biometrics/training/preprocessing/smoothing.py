"""Filters along time, for a waveform or for each feature's track."""

import torch
from scipy.signal import savgol_coeffs
from torch import Tensor

from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import odd, within
from voxseal_biometrics.training.preprocessing.tensors import constant, extended, filtered


class MedianFilter(FrontEnd):
    """Removes clicks, and keeps edges."""

    def __init__(self, inputs: int, *, size: int = 3) -> None:
        super().__init__(inputs)
        odd("size", size, 15)
        self.size = size

    def forward(self, signal: Tensor) -> Tensor:
        half = self.size // 2
        padded = extended(signal, half, half)
        values = [padded.narrow(1, shift, signal.shape[1]) for shift in range(self.size)]
        # ONNX has no median, so a bubble sort of whole tracks runs until the middle one is in place.
        for unsorted in range(self.size, half, -1):
            for i in range(1, unsorted):
                pair = values[i - 1], values[i]
                values[i - 1], values[i] = torch.minimum(*pair), torch.maximum(*pair)
        return values[half]


class SavitzkyGolay(FrontEnd):
    """Each value becomes that of the polynomial that best fits its neighbours."""

    def __init__(self, inputs: int, *, size: int = 7, degree: int = 4) -> None:
        super().__init__(inputs)
        odd("size", size, 101)
        within("degree", degree, 0, min(size - 1, 6))
        self.taps = constant(savgol_coeffs(size, degree, use="dot"))

    def forward(self, signal: Tensor) -> Tensor:
        return filtered(signal, self.taps, self.taps.shape[0] // 2)
