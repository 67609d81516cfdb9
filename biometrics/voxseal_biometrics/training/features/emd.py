"""Huang's empirical mode decomposition, which peels oscillations off a waveform, fastest first."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from voxseal_biometrics.encoders.features import FRAME, HOP
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.framing import crossings, cut
from voxseal_biometrics.training.preprocessing.recursion import Array, compiled, each_clip
from voxseal_biometrics.training.preprocessing.tensors import floored_log


class Emd(FrontEnd):
    """For each frame, every mode's log energy, and then every mode's rate of zero crossings.

    Each mode is sifted a fixed number of times, as Wu and Huang advise, so that modes compare between clips.
    """

    unservable = "fits splines through however many peaks it finds, which is not exported"

    def __init__(self, inputs: int, *, modes: int = 5, sifts: int = 4) -> None:
        super().__init__(inputs)
        waveform(inputs)
        within("modes", modes, 1, 12)
        within("sifts", sifts, 1, 50)
        self.modes, self.sifts, self.width = modes, sifts, 2 * modes

    def forward(self, signal: Tensor) -> Tensor:
        modes = each_clip(lambda clip: decompose(clip[:, 0], self.modes, self.sifts), signal)
        frames = cut(modes.flatten(0, 1)[..., None], FRAME, HOP).reshape(len(modes), self.modes, -1, FRAME)
        return torch.cat([floored_log(frames.square().sum(-1)), crossings(frames)], 1).transpose(1, 2)


def decompose(samples: Array, count: int, sifts: int) -> Array:
    """(count, samples). Once nothing oscillates any longer, the remaining modes are zero."""
    modes, rest = np.zeros((count, len(samples))), samples
    for index in range(count):
        mode = rest
        for _ in range(sifts):
            if (centre := _centre(mode)) is None:
                break
            mode = modes[index] = mode - centre
        rest = rest - modes[index]
    return modes


def _centre(samples: Array) -> Array | None:
    """Midway between the upper and the lower envelope, if there are both."""
    slope, total = np.diff(samples), np.zeros(len(samples))
    for turning in ((slope[:-1] > 0) & (slope[1:] <= 0), (slope[:-1] < 0) & (slope[1:] >= 0)):
        peaks = np.flatnonzero(turning) + 1
        if len(peaks) < 2:
            return None
        # Each envelope ends at the height of its outermost peak, since an extrapolated spline swings wildly.
        knots = np.concatenate([[0], peaks, [len(samples) - 1]])
        heights = samples[np.concatenate([peaks[:1], peaks, peaks[-1:]])]
        compiled(_add_spline)(knots, heights, *np.zeros((2, len(knots))), total)
    return total / 2


def _add_spline(knots: NDArray[np.int64], heights: Array, bend: Array, carry: Array, total: Array) -> None:
    """A natural cubic spline. SciPy's gives the same, but a clip needs dozens, and this is far faster.

    `bend`, a sixth of the second derivative at each knot, solves a tridiagonal system by Thomas's algorithm.
    """
    last = len(knots) - 1
    for i in range(1, last):
        before, after = knots[i] - knots[i - 1], knots[i + 1] - knots[i]
        turn = (heights[i + 1] - heights[i]) / after - (heights[i] - heights[i - 1]) / before
        pivot = 1 / (2 * (before + after) - before * carry[i - 1])
        carry[i], bend[i] = after * pivot, (turn - before * bend[i - 1]) * pivot
    total[knots[last]] += heights[last]
    for back in range(last):
        i = last - 1 - back
        bend[i] -= carry[i] * bend[i + 1]
        gap = knots[i + 1] - knots[i]
        slope = (heights[i + 1] - heights[i]) / gap - gap * (2 * bend[i] + bend[i + 1])
        cubic = (bend[i + 1] - bend[i]) / gap
        for step in range(gap):
            total[knots[i] + step] += heights[i] + step * (slope + step * (3 * bend[i] + step * cubic))
