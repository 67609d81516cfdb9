"""The one definition of each encoder's features: a hop and two matrices, which torch and ONNX both apply.

Everything linear that happens to a frame (removing its mean, pre-emphasis, the window, the Fourier
transform) is multiplied into `basis`, so the features are `(frames @ basis)**2 @ mel`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biometrics.audio import RATE

FRAME = 400
HOP = 160


@dataclass(frozen=True)
class FilterBank:
    basis: NDArray[np.float32]
    """FRAME x 2 bins: the real parts, then the imaginary ones."""
    mel: NDArray[np.float32]
    """2 bins x bands."""
    floor: float | None
    """The least energy whose logarithm is taken, or None for features that stay linear."""


def kaldi_bank(bands: int) -> FilterBank:
    """Kaldi's log filter banks with its default options and no dither."""
    centre = np.eye(FRAME) - 1 / FRAME
    emphasise = np.eye(FRAME) - 0.97 * np.eye(FRAME, k=1)
    emphasise[0, 0] -= 0.97
    # The Nyquist bin lies on the last triangle's edge and has no weight.
    hertz = np.arange(256) * RATE / 512
    basis = centre @ emphasise @ _fourier(np.hanning(FRAME) ** 0.85, hertz)
    edges = np.linspace(np.log1p(20 / 700), np.log1p(RATE / 2 / 700), bands + 2)
    mel = _triangles(np.log1p(hertz / 700), edges)
    return FilterBank(basis.astype(np.float32), mel.astype(np.float32), float(np.finfo(np.float32).eps))


def slaney_bank(bands: int) -> FilterBank:
    """Linear power in Slaney's Mel bands, each of unit area, under a periodic Hann window."""
    hertz = np.arange(FRAME // 2 + 1) * RATE / FRAME
    basis = _fourier(np.hanning(FRAME + 1)[:-1], hertz)
    # The scale is linear up to 1 kHz, which is step 15, and then grows 6.4-fold every 27 steps.
    steps = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), bands + 2)
    edges = np.where(steps < 15, steps * 1000 / 15, 1000 * 6.4 ** ((steps - 15) / 27))
    mel = _triangles(hertz, edges) * 2 / (edges[2:] - edges[:-2])
    return FilterBank(basis.astype(np.float32), mel.astype(np.float32), None)


def _fourier(window: NDArray[np.floating], hertz: NDArray[np.floating]) -> NDArray[np.float64]:
    phase = 2 * np.pi * np.outer(np.arange(FRAME), hertz) / RATE
    return np.asarray(window[:, None] * np.hstack([np.cos(phase), np.sin(phase)]))


def _triangles(points: NDArray[np.floating], edges: NDArray[np.floating]) -> NDArray[np.float64]:
    """The bands' weights, once for the real parts and once for the imaginary ones."""
    bands = [np.interp(points, edges[i : i + 3], [0, 1, 0]) for i in range(len(edges) - 2)]
    return np.tile(bands, 2).T
