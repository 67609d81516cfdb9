"""Frame-level building blocks: pooling that learns nothing, and the base of back ends that score frame by frame."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from voxseal_biometrics.training.components import BackEnd, Encoder, Scores, check_range
from voxseal_errors import InputError

_BLOCK = 4096


class MeanStd(Encoder):
    """Each feature's mean and standard deviation over time, so that a front end or a back end can be judged alone."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.width = 2 * inputs

    def forward(self, frames: Tensor) -> Tensor:
        mean = frames.mean(1, keepdim=True)
        return torch.cat([mean[:, 0], ((frames - mean).square().mean(1) + 1e-10).sqrt()], 1)


class PassThrough(Encoder):
    """Passes the frames on, to a back end that models them."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames


class SegmentMeanStd(Encoder):
    """The mean and standard deviation of each segment of `length` frames: (batch, segments, 2 * inputs).

    It gives a classifier more than a handful of examples from each speaker.
    """

    unservable = "gives a vector for each segment of a recording, and a pack holds one vector"

    def __init__(self, inputs: int, *, length: int = 100, hop: int = 20) -> None:
        super().__init__(inputs)
        check_range("length", length, 1, 1200)
        check_range("hop", hop, 1, 1200)
        self.length, self.hop, self.width = length, hop, 2 * inputs

    def forward(self, frames: Tensor) -> Tensor:
        segments = frames.unfold(1, min(self.length, frames.shape[1]), self.hop)
        means = segments.mean(-1, keepdim=True)
        return torch.cat([means[..., 0], (segments - means).square().mean(-1).sqrt()], -1)


class FrameBackEnd(BackEnd):
    """A back end that models frames, and not one embedding for each recording."""

    clips = 500
    unservable = "scores a recording frame by frame, and keepers can compute only one inner product"


class FrameBatch:
    """The frames of many probes, scored in blocks that fit the processor's cache. A vector counts as one frame."""

    def __init__(self, probes: Sequence[Tensor]) -> None:
        matrices = [probe.reshape(-1, probe.shape[-1]) for probe in probes]
        self._lengths = np.array([len(matrix) for matrix in matrices])
        self._blocks = torch.split(torch.cat(matrices), _BLOCK)

    def mean(self, frame_scores: Callable[[Tensor], ArrayLike]) -> Scores:
        """For each probe, the mean of `frame_scores` over its frames."""
        values = np.concatenate([np.asarray(frame_scores(block)) for block in self._blocks], dtype=np.float64)
        return np.asarray(np.add.reduceat(values, self._lengths.cumsum() - self._lengths) / self._lengths)


def concatenate_frames(encodings: Sequence[Tensor]) -> Tensor:
    """The frames of all the recordings, one after another."""
    if any(encoding.ndim != 2 for encoding in encodings):
        raise InputError('this back end models frames, not vectors; give the recipe encoder = "frames"')
    return torch.cat(list(encodings))


def subsample(frames: Tensor, limit: int, seed: int) -> Tensor:
    """At most `limit` of the frames, drawn without replacement."""
    return frames[np.random.default_rng(seed).permutation(len(frames))[:limit]]
