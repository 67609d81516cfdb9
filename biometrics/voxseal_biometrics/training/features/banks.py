"""Filter banks: weights (bins, bands) on a power spectrum whose bins lie at `hertz`."""

import numpy as np
from scipy.signal import gammatone as gammatone_filter

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders.features import even_triangles, mels
from voxseal_biometrics.training.preprocessing.recursion import Array

_RING = 2048
"""Samples within which the narrowest gammatone filter dies away."""


def barks(hertz: Array) -> Array:
    return 6 * np.arcsinh(hertz / 600)


def mel(hertz: Array, bands: int) -> Array:
    return even_triangles(mels, hertz, bands)


def inverted_mel(hertz: Array, bands: int) -> Array:
    """The Mel bank mirrored, so that it is finest at the top."""
    return mel(RATE / 2 - hertz, bands)[:, ::-1]


def linear(hertz: Array, bands: int) -> Array:
    return even_triangles(lambda hertz: hertz, hertz, bands)


def bark(hertz: Array, bands: int) -> Array:
    return even_triangles(barks, hertz, bands)


def bark_centres(bands: int) -> Array:
    return np.linspace(0, float(barks(np.array(RATE / 2))), bands)


def critical_bands(hertz: Array, bands: int) -> Array:
    """Hermansky's masking curve: flat for one Bark, then falling by 10 dB a Bark below and 25 dB above."""
    above = barks(hertz)[:, None] - bark_centres(bands)
    curve = 10 ** np.minimum(0, np.minimum(above + 0.5, 2.5 * (0.5 - above)))
    return np.where((above >= -2.5) & (above <= 1.3), curve, 0)


def erb_centres(bands: int, lowest: float) -> Array:
    """Evenly spaced on Glasberg and Moore's scale, with the last one step below half the sampling rate."""
    corner = 1000 / 4.37
    return np.geomspace(lowest + corner, RATE / 2 + corner, bands, endpoint=False) - corner


def gammatone(hertz: Array, bands: int, lowest: float = 50) -> Array:
    """Fourth-order filters, each with unit gain at its centre."""
    taps = [
        gammatone_filter(centre, "fir", numtaps=_RING, fs=RATE)[0] for centre in erb_centres(bands, lowest)
    ]
    size = 2 * (len(hertz) - 1)
    finer = -(-_RING // size)
    return np.abs(np.fft.rfft(taps, finer * size)[:, ::finer]).T ** 2
