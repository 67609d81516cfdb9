"""The short-time power spectrum, and the filter banks and transforms that features apply to it.

A filter bank is a matrix of weights (bins, bands) on a power spectrum whose bins lie at `hertz`.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.fft import dct
from scipy.signal import gammatone as gammatone_filter
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.features import even_triangles, mels
from voxseal_biometrics.training.components import FrontEnd, check_range
from voxseal_biometrics.training.preprocessing.framing import default_framing
from voxseal_biometrics.training.preprocessing.ops import Array, constant
from voxseal_errors import InputError

FilterBank = Callable[[Array, int], Array]
"""Maps the bins' frequencies and a number of bands to the weights."""

_GAMMATONE_TAPS = 2048
"""Samples within which the narrowest gammatone filter dies away."""


class PowerSpectrum(nn.Module):
    """The power spectrum of each frame, zero-padded by at least `padding` samples to a power of two."""

    def __init__(self, frames: FrontEnd, padding: int = 0) -> None:
        super().__init__()
        self.frames = frames
        self.size = 1 << (frames.width + padding - 1).bit_length()
        self.hertz = np.fft.rfftfreq(self.size, 1 / RATE).astype(np.float64)

    def forward(self, signal: Tensor) -> Tensor:
        padded = nn.functional.pad(self.frames(signal), (0, self.size - self.frames.width))
        squares = torch.view_as_real(torch.fft.rfft(padded)).square()
        return squares[..., 0] + squares[..., 1]


class BandEnergies(nn.Module):
    """The energy in each filter of a bank."""

    def __init__(self, inputs: int, bank: FilterBank, bands: int, emphasis: float) -> None:
        super().__init__()
        check_range("bands", bands, 2, 256)
        self.spectrum = PowerSpectrum(default_framing(inputs, emphasis))
        self.weights = constant(bank(self.spectrum.hertz, bands))
        if not self.weights.any(0).all():
            raise InputError(f"some of {bands} bands fall between the spectrum's bins; choose fewer `bands`")

    def forward(self, signal: Tensor) -> Tensor:
        return torch.matmul(self.spectrum(signal), self.weights)


def dct_matrix(bands: int, cepstra: int) -> Tensor:
    """The orthonormal DCT-II, (bands, cepstra)."""
    check_range("cepstra", cepstra, 1, bands)
    return constant(dct(np.eye(bands), norm="ortho")[:, :cepstra])


def autocorrelation_matrix(bins: int, lags: int) -> Array:
    """(bins, lags). By the Wiener-Khinchin theorem, a power spectrum times this is the autocorrelation."""
    return np.fft.irfft(np.eye(bins))[:, :lags]


def hertz_to_bark(hertz: Array) -> Array:
    return 6 * np.arcsinh(hertz / 600)


def mel_bank(hertz: Array, bands: int) -> Array:
    return even_triangles(mels, hertz, bands)


def inverted_mel_bank(hertz: Array, bands: int) -> Array:
    """The Mel bank mirrored, so that it is finest at the top."""
    return mel_bank(RATE / 2 - hertz, bands)[:, ::-1]


def linear_bank(hertz: Array, bands: int) -> Array:
    return even_triangles(lambda hertz: hertz, hertz, bands)


def bark_bank(hertz: Array, bands: int) -> Array:
    return even_triangles(hertz_to_bark, hertz, bands)


def bark_centres(bands: int) -> Array:
    return np.linspace(0, float(hertz_to_bark(np.array(RATE / 2))), bands)


def critical_band_bank(hertz: Array, bands: int) -> Array:
    """Hermansky's masking curve: flat for one Bark, then falling by 10 dB a Bark below and 25 dB above."""
    above = hertz_to_bark(hertz)[:, None] - bark_centres(bands)
    curve = 10 ** np.minimum(0, np.minimum(above + 0.5, 2.5 * (0.5 - above)))
    return np.where((above >= -2.5) & (above <= 1.3), curve, 0)


def erb_centres(bands: int, lowest: float) -> Array:
    """Evenly spaced on Glasberg and Moore's scale, with the last one step below half the sampling rate."""
    corner = 1000 / 4.37
    return np.geomspace(lowest + corner, RATE / 2 + corner, bands, endpoint=False) - corner


def gammatone_bank(hertz: Array, bands: int, lowest: float = 50) -> Array:
    """Fourth-order filters, each with unit gain at its centre."""
    taps = [
        gammatone_filter(centre, "fir", numtaps=_GAMMATONE_TAPS, fs=RATE)[0]
        for centre in erb_centres(bands, lowest)
    ]
    size = 2 * (len(hertz) - 1)
    oversampling = -(-_GAMMATONE_TAPS // size)
    return np.abs(np.fft.rfft(taps, oversampling * size)[:, ::oversampling]).T ** 2
