"""What the back ends that model frames have in common: a score is the mean of each frame's own."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from voxseal_biometrics.training.parts import BackEnd, Scores
from voxseal_errors import InputError

_BLOCK = 4096


class FrameModel(BackEnd):
    clips = 500
    unservable = "scores a recording frame by frame, and keepers can compute only one inner product"


class Rows:
    """The rows of many probes, measured in blocks that stay in the processor's cache. A vector is one row."""

    def __init__(self, probes: Sequence[Tensor]) -> None:
        tables = [probe.reshape(-1, probe.shape[-1]) for probe in probes]
        self._lengths = np.array([len(table) for table in tables])
        self._blocks = torch.split(torch.cat(tables), _BLOCK)

    def mean(self, measure: Callable[[Tensor], ArrayLike]) -> Scores:
        """For each probe, the mean of the number that `measure` gives each of its rows."""
        values = np.concatenate([np.asarray(measure(block)) for block in self._blocks], dtype=np.float64)
        return np.asarray(np.add.reduceat(values, self._lengths.cumsum() - self._lengths) / self._lengths)


def joined(encodings: Sequence[Tensor]) -> Tensor:
    """The frames of all the recordings, one after another."""
    if any(encoding.ndim != 2 for encoding in encodings):
        raise InputError('this back end models frames, not vectors; give the recipe encoder = "frames"')
    return torch.cat(list(encodings))


def sample(rows: Tensor, most: int, seed: int) -> Tensor:
    """At most `most` of the rows, drawn without replacement."""
    return rows[np.random.default_rng(seed).permutation(len(rows))[:most]]
