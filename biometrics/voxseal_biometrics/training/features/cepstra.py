"""Filter-bank features: compressed band energies, their cepstra (MFCC and its relatives, PNCC), and deltas."""

from functools import partial

import numpy as np
import torch
from scipy.ndimage import convolve1d
from scipy.signal import lfilter, savgol_coeffs
from torch import Tensor

from voxseal_biometrics.features import EMPHASIS
from voxseal_biometrics.training.components import FrontEnd, check_range
from voxseal_biometrics.training.features.spectrum import (
    BandEnergies,
    FilterBank,
    bark_bank,
    dct_matrix,
    gammatone_bank,
    inverted_mel_bank,
    linear_bank,
    mel_bank,
)
from voxseal_biometrics.training.preprocessing.ops import (
    FLOOR,
    Array,
    constant,
    fir_filter,
    floored_log,
    jit,
    map_clips,
)

_PNCC_RISE, _PNCC_FALL = 0.999, 0.5
_PNCC_MASK_DECAY, _PNCC_MASKED = 0.85, 0.2
_PNCC_EXCITATION_RATIO = 2
_PNCC_FORGETTING = 0.999


class _CompressedEnergies(FrontEnd):
    bank: FilterBank

    def __init__(self, inputs: int, *, bands: int = 40, emphasis: float = EMPHASIS) -> None:
        super().__init__(inputs)
        self.bands = BandEnergies(inputs, self.bank, bands, emphasis)
        self.width = bands

    def compress(self, energy: Tensor) -> Tensor:
        return floored_log(energy)

    def forward(self, signal: Tensor) -> Tensor:
        return self.compress(self.bands(signal))


class Cepstra(_CompressedEnergies):
    """The first coefficient is the level, and none is liftered."""

    def __init__(
        self, inputs: int, *, cepstra: int = 20, bands: int = 40, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs, bands=bands, emphasis=emphasis)
        self.cosines = dct_matrix(bands, cepstra)
        self.width = cepstra

    def forward(self, signal: Tensor) -> Tensor:
        return super().forward(signal) @ self.cosines


class LogMel(_CompressedEnergies):
    """Kaldi's log filter banks, without dither."""

    bank = staticmethod(mel_bank)


class Cochleagram(_CompressedEnergies):
    """The cube root of each gammatone filter's amplitude."""

    bank = staticmethod(gammatone_bank)

    def compress(self, energy: Tensor) -> Tensor:
        return energy.clamp_min(FLOOR**2).pow(1 / 6)


class Mfcc(Cepstra):
    bank = staticmethod(mel_bank)


class Lfcc(Cepstra):
    bank = staticmethod(linear_bank)


class InvertedMfcc(Cepstra):
    bank = staticmethod(inverted_mel_bank)


class Bfcc(Cepstra):
    bank = staticmethod(bark_bank)


class Gfcc(Cepstra, Cochleagram):
    """The cosine transform of the cochleagram."""


class Pncc(FrontEnd):
    """Kim and Stern's power-normalised cepstral coefficients, with their constants."""

    unservable = "tracks the noise by a non-linear recursion, which is not exported"

    def __init__(
        self, inputs: int, *, cepstra: int = 20, bands: int = 40, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs)
        self.bands = BandEnergies(inputs, partial(gammatone_bank, lowest=200), bands, emphasis)
        self.cosines = dct_matrix(bands, cepstra)
        self.width = cepstra

    def forward(self, signal: Tensor) -> Tensor:
        return map_clips(_normalise_power, self.bands(signal)).pow(1 / 15) @ self.cosines


def _normalise_power(power: Array) -> Array:
    power = np.maximum(power, FLOOR**2)
    medium = _local_mean(power, 2)
    output = np.empty_like(medium)
    jit(_suppress_noise)(medium, output)
    cleaned = power * _local_mean((output / medium).T, 4).T
    # The running mean takes 10 s to settle, longer than most clips, so it starts from the clip's own.
    level = cleaned.mean(1)
    running = lfilter(
        [1 - _PNCC_FORGETTING], [1, -_PNCC_FORGETTING], level, zi=[_PNCC_FORGETTING * level.mean()]
    )[0]
    return np.asarray(cleaned / running[:, None])


def _local_mean(values: Array, span: int) -> Array:
    """A moving average along the first axis, over a shorter window at the edges."""
    box = np.ones(2 * span + 1)
    sums = convolve1d(values, box, axis=0, mode="constant")
    return np.asarray(sums / convolve1d(np.ones(len(values)), box, mode="constant")[:, None])


def _suppress_noise(power: Array, output: Array) -> None:
    """Asymmetric noise suppression with temporal masking, band by band, into `output`."""
    for band in range(power.shape[1]):
        noise = 0.9 * power[0, band]
        floor = peak = 0.1 * power[0, band]
        for frame in range(len(power)):
            current = power[frame, band]
            noise += (1 - (_PNCC_RISE if current >= noise else _PNCC_FALL)) * (current - noise)
            above = current - noise if current > noise else 0.0
            floor += (1 - (_PNCC_RISE if above >= floor else _PNCC_FALL)) * (above - floor)
            if above >= _PNCC_MASK_DECAY * peak:
                unmasked = peak = above
            else:
                unmasked, peak = _PNCC_MASKED * peak, _PNCC_MASK_DECAY * peak
            output[frame, band] = (
                unmasked if current >= _PNCC_EXCITATION_RATIO * noise and unmasked > floor else floor
            )


class Deltas(FrontEnd):
    """Appends each feature's least-squares slope over `span` frames each way, and then that slope's own."""

    def __init__(self, inputs: int, *, order: int = 2, span: int = 2) -> None:
        super().__init__(inputs)
        check_range("order", order, 1, 3)
        check_range("span", span, 1, 20)
        self.order, self.span, self.width = order, span, inputs * (order + 1)
        self.taps = constant(savgol_coeffs(2 * span + 1, 1, deriv=1, use="dot"))

    def forward(self, signal: Tensor) -> Tensor:
        tracks = [signal]
        for _ in range(self.order):
            tracks.append(fir_filter(tracks[-1], self.taps, self.span))
        return torch.cat(tracks, -1)
