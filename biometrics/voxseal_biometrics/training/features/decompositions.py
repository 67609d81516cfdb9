"""Features from decomposing the waveform: wavelet sub-bands and Huang's empirical mode decomposition (EMD)."""

from abc import abstractmethod

import numpy as np
import pywt
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from torch import Tensor

from voxseal_biometrics.features import EMPHASIS, FRAME, HOP
from voxseal_biometrics.training.components import FrontEnd, check_range, require_waveform
from voxseal_biometrics.training.preprocessing.denoising import named_wavelet
from voxseal_biometrics.training.preprocessing.framing import (
    default_framing,
    split_frames,
    zero_crossing_rate,
)
from voxseal_biometrics.training.preprocessing.ops import Array, constant, floored_log, jit, map_clips


class _SubBandEnergies(FrontEnd):
    """The log energy in each sub-band of a frame's wavelet transform, from the lowest band to the highest.

    The transform is linear, so PyWavelets applies it once to the identity, and a frame then needs one product.
    """

    def __init__(
        self, inputs: int, *, wavelet: str = "db8", levels: int = 6, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs)
        check_range("levels", levels, 1, 7)
        self.frames, filters = default_framing(inputs, emphasis), named_wavelet(wavelet)
        length = self.frames.width
        # Padded so that every level halves it exactly, which keeps the transform orthogonal.
        bands = [np.eye(length, length + -length % 2**levels)]
        for _ in range(levels):
            bands = self.split_bands(bands, filters)
        self.basis = constant(np.hstack(bands))
        self.sums = constant(block_diag(*(np.ones((band.shape[1], 1)) for band in bands)))
        self.width = len(bands)

    @abstractmethod
    def split_bands(self, bands: list[Array], wavelet: pywt.Wavelet) -> list[Array]: ...

    def forward(self, signal: Tensor) -> Tensor:
        return floored_log((self.frames(signal) @ self.basis).square() @ self.sums)


class Dwt(_SubBandEnergies):
    """Octaves: only the lowest band is divided again."""

    def split_bands(self, bands: list[Array], wavelet: pywt.Wavelet) -> list[Array]:
        return [*pywt.dwt(bands[0], wavelet, "periodization"), *bands[1:]]


class WaveletPackets(_SubBandEnergies):
    """Bands of equal width: every band is divided again."""

    def split_bands(self, bands: list[Array], wavelet: pywt.Wavelet) -> list[Array]:
        # Halving the rate mirrors every second band, whose halves then come out swapped.
        return [
            half
            for i, band in enumerate(bands)
            for half in pywt.dwt(band, wavelet, "periodization")[:: (-1) ** i]
        ]


class Emd(FrontEnd):
    """For each frame, every mode's log energy, and then every mode's rate of zero crossings.

    Each mode is sifted a fixed number of times, as Wu and Huang advise, so that modes compare between clips.
    """

    unservable = "fits splines through however many peaks it finds, which is not exported"

    def __init__(self, inputs: int, *, modes: int = 5, sifts: int = 4) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("modes", modes, 1, 12)
        check_range("sifts", sifts, 1, 50)
        self.modes, self.sifts, self.width = modes, sifts, 2 * modes

    def forward(self, signal: Tensor) -> Tensor:
        modes = map_clips(lambda clip: empirical_modes(clip[:, 0], self.modes, self.sifts), signal)
        frames = split_frames(modes.flatten(0, 1)[..., None], FRAME, HOP).reshape(
            len(modes), self.modes, -1, FRAME
        )
        return torch.cat([floored_log(frames.square().sum(-1)), zero_crossing_rate(frames)], 1).transpose(
            1, 2
        )


def empirical_modes(samples: Array, count: int, sifts: int) -> Array:
    """The intrinsic mode functions (count, samples), fastest first. Once nothing oscillates, the rest are zero."""
    modes, residue = np.zeros((count, len(samples))), samples
    for index in range(count):
        mode = residue
        for _ in range(sifts):
            if (centre := _mean_envelope(mode)) is None:
                break
            mode = modes[index] = mode - centre
        residue = residue - modes[index]
    return modes


def _mean_envelope(samples: Array) -> Array | None:
    """The mean of the upper and the lower envelope, or None if there are too few extrema."""
    slope, total = np.diff(samples), np.zeros(len(samples))
    for turning in ((slope[:-1] > 0) & (slope[1:] <= 0), (slope[:-1] < 0) & (slope[1:] >= 0)):
        peaks = np.flatnonzero(turning) + 1
        if len(peaks) < 2:
            return None
        # Each envelope ends at the height of its outermost peak, since an extrapolated spline swings wildly.
        knots = np.concatenate([[0], peaks, [len(samples) - 1]])
        heights = samples[np.concatenate([peaks[:1], peaks, peaks[-1:]])]
        jit(_add_spline)(knots, heights, *np.zeros((2, len(knots))), total)
    return total / 2


def _add_spline(
    knots: NDArray[np.int64], heights: Array, curvature: Array, upper: Array, total: Array
) -> None:
    """A natural cubic spline. SciPy's gives the same, but a clip needs dozens, and this is far faster.

    `curvature`, a sixth of the second derivative at each knot, solves a tridiagonal system by Thomas's algorithm.
    """
    last = len(knots) - 1
    for i in range(1, last):
        before, after = knots[i] - knots[i - 1], knots[i + 1] - knots[i]
        slope_change = (heights[i + 1] - heights[i]) / after - (heights[i] - heights[i - 1]) / before
        pivot = 1 / (2 * (before + after) - before * upper[i - 1])
        upper[i], curvature[i] = after * pivot, (slope_change - before * curvature[i - 1]) * pivot
    total[knots[last]] += heights[last]
    for back in range(last):
        i = last - 1 - back
        curvature[i] -= upper[i] * curvature[i + 1]
        gap = knots[i + 1] - knots[i]
        slope = (heights[i + 1] - heights[i]) / gap - gap * (2 * curvature[i] + curvature[i + 1])
        cubic = (curvature[i + 1] - curvature[i]) / gap
        for step in range(gap):
            total[knots[i] + step] += heights[i] + step * (slope + step * (3 * curvature[i] + step * cubic))
