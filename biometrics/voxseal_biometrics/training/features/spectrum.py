"""The short-time power spectrum, and the sums over it from which most features start."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.preprocessing.framing import framer
from voxseal_biometrics.training.preprocessing.recursion import Array
from voxseal_biometrics.training.preprocessing.tensors import constant
from voxseal_errors import InputError

Bank = Callable[[Array, int], Array]
"""From the bins' frequencies and a number of bands to weights on power, (bins, bands)."""


class Spectrum(nn.Module):
    """The power of each frame, padded with at least `spare` zeros to a power of two."""

    def __init__(self, frames: FrontEnd, spare: int = 0) -> None:
        super().__init__()
        self.frames = frames
        self.size = 1 << (frames.width + spare - 1).bit_length()
        self.hertz = np.fft.rfftfreq(self.size, 1 / RATE).astype(np.float64)

    def forward(self, signal: Tensor) -> Tensor:
        padded = nn.functional.pad(self.frames(signal), (0, self.size - self.frames.width))
        squares = torch.view_as_real(torch.fft.rfft(padded)).square()
        return squares[..., 0] + squares[..., 1]


class Bands(nn.Module):
    """The energy in each filter of a bank."""

    def __init__(self, inputs: int, bank: Bank, bands: int, emphasis: float) -> None:
        super().__init__()
        within("bands", bands, 2, 256)
        self.spectrum = Spectrum(framer(inputs, emphasis))
        self.weights = constant(bank(self.spectrum.hertz, bands))
        if not self.weights.any(0).all():
            raise InputError(f"some of {bands} bands fall between the spectrum's bins; choose fewer `bands`")

    def forward(self, signal: Tensor) -> Tensor:
        return torch.matmul(self.spectrum(signal), self.weights)


def cosines(bands: int, cepstra: int) -> Tensor:
    """The orthonormal DCT-II, (bands, cepstra)."""
    within("cepstra", cepstra, 1, bands)
    return constant(dct(np.eye(bands), norm="ortho")[:, :cepstra])


def lag_cosines(bins: int, lags: int) -> Array:
    """(bins, lags): by Wiener and Khinchin's theorem, a power spectrum times this is the autocorrelation."""
    return np.fft.irfft(np.eye(bins))[:, :lags]
