"""Run a model over a dataset, keeping what it refuses and why."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from voxseal_biometrics.audio import Audio
from voxseal_biometrics.evaluation.clips import Indices
from voxseal_biometrics.evaluation.metrics import REFUSED, Floats
from voxseal_errors import AudioError, InputError

_QUEUED = 512
_BLOCK = 2**22  # Numbers held at once while scoring.

Job = TypeVar("Job")

MAX_ENROLLMENTS = 5000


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
    """One vector for each job. `progress` titles a bar, which is shown at a terminal."""
    vectors = Vectors(np.zeros((len(jobs), dimension), np.float32), np.ones(len(jobs), np.bool_), {})

    def run(index: int) -> None:
        try:
            vectors.rows[index] = work(jobs[index])
        except AudioError as error:
            vectors.usable[index], vectors.refusals[index] = False, str(error)

    with (
        ThreadPoolExecutor(workers) as pool,
        tqdm(desc=progress, total=len(jobs), disable=None if progress else True) as bar,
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
    """Each probe's own template's rank in the sorted gallery, from 1. A tie loses; a refusal has none."""
    gallery = gallery[templates.usable[gallery]]
    found = np.flatnonzero(templates.usable[own] & probes.usable[probe])
    columns, rows = np.searchsorted(gallery, own), templates.rows[gallery]
    ranks, step = np.full(len(probe), np.inf), max(1, _BLOCK // max(1, len(gallery)))
    for start in range(0, len(found), step):
        block = found[start : start + step]
        scores = probes.rows[probe[block]] @ rows.T
        ranks[block] = (scores >= np.take_along_axis(scores, columns[block, None], axis=1)).sum(axis=1)
    return ranks


class Matcher(Protocol):
    """A system whose score is not an inner product."""

    name: str
    threshold: float
    text_dependent: bool

    def template(self, audios: Sequence[Audio]) -> Any: ...

    def embed(self, audio: Audio) -> Any: ...

    def scores(self, templates: Sequence[Any], probe: Any) -> NDArray[np.float64]: ...


class MatcherAdapter:
    """Lets a system that has no vectors be evaluated as a model is.

    A probe's vector is its score against every template, and a template's is one-hot, to pick out its own score.
    So every template is made before the first probe.
    """

    def __init__(self, matcher: Matcher, enrollments: int) -> None:
        if enrollments > MAX_ENROLLMENTS:
            raise InputError(
                f"{matcher.name} scores every probe against every enrollment, and takes at most "
                f"{MAX_ENROLLMENTS:,} of those; evaluate it on part of the data"
            )
        self.dimension = enrollments
        self._matcher, self._templates, self._lock = matcher, list[Any](), threading.Lock()

    def template(self, audios: Sequence[Audio]) -> NDArray[np.float32]:
        template, vector = self._matcher.template(audios), np.zeros(self.dimension, np.float32)
        with self._lock:
            vector[len(self._templates)] = 1
            self._templates.append(template)
        return vector

    def embed(self, audio: Audio) -> NDArray[np.float32]:
        probe, vector = self._matcher.embed(audio), np.zeros(self.dimension, np.float32)
        if self._templates:
            vector[: len(self._templates)] = self._matcher.scores(self._templates, probe)
        return vector
