"""Run a model over a dataset, keeping what it refuses and why."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from voxseal_biometrics.evaluation.clips import Indices
from voxseal_biometrics.evaluation.metrics import REFUSED, Floats
from voxseal_errors import AudioError

_QUEUED = 512
_BLOCK = 2**22  # Numbers held at once while scoring.

Job = TypeVar("Job")


@dataclass(frozen=True)
class Vectors:
    rows: NDArray[np.float32]
    usable: NDArray[np.bool_]
    refusals: dict[int, str]


def compute(
    jobs: Sequence[Job],
    work: Callable[[Job], NDArray[np.float32]],
    *,
    dimension: int,
    workers: int,
    progress: str | None,
) -> Vectors:
    """One vector for each job. `progress` titles a bar on standard error."""
    vectors = Vectors(np.zeros((len(jobs), dimension), np.float32), np.ones(len(jobs), np.bool_), {})

    def run(place: int) -> None:
        try:
            vectors.rows[place] = work(jobs[place])
        except AudioError as error:
            vectors.usable[place], vectors.refusals[place] = False, str(error)

    with (
        ThreadPoolExecutor(workers) as pool,
        tqdm(desc=progress, total=len(jobs), disable=not progress) as bar,
    ):
        for start in range(0, len(jobs), _QUEUED):
            for _ in pool.map(run, range(start, min(start + _QUEUED, len(jobs)))):
                bar.update()
    return vectors


def score(templates: Vectors, enrollment: Indices, probes: Vectors, probe: Indices) -> Floats:
    """The score of each trial, or REFUSED when either side was."""
    scores, step = np.empty(len(probe)), _BLOCK // probes.rows.shape[1]
    for start in range(0, len(probe), step):
        block = slice(start, start + step)
        scores[block] = np.vecdot(templates.rows[enrollment[block]], probes.rows[probe[block]])
    return np.where(templates.usable[enrollment] & probes.usable[probe], scores, REFUSED)


def rank(templates: Vectors, gallery: Indices, own: Indices, probes: Vectors, probe: Indices) -> Floats:
    """Each probe's own template's place in the sorted gallery, from 1. A tie loses; a refusal has none."""
    gallery = gallery[templates.usable[gallery]]
    found = np.flatnonzero(templates.usable[own] & probes.usable[probe])
    columns, rows = np.searchsorted(gallery, own), templates.rows[gallery]
    ranks, step = np.full(len(probe), np.inf), max(1, _BLOCK // max(1, len(gallery)))
    for start in range(0, len(found), step):
        block = found[start : start + step]
        scores = probes.rows[probe[block]] @ rows.T
        ranks[block] = (scores >= np.take_along_axis(scores, columns[block, None], axis=1)).sum(axis=1)
    return ranks
