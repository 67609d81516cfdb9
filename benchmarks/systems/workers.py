"""Runs rows two at a time, each in a single-threaded process of its own, so that no failure stops the rest."""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.systems.row import measured
from voxseal_biometrics.training.recipe import Recipe

WORKERS = 2
_MOST_SECONDS = 900
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Job:
    kind: str
    recipe: Recipe
    split: str
    untrained: bool
    result: Path

    def row(self) -> dict[str, Any] | None:
        return json.loads(self.result.read_text()) if self.result.exists() else None


def run_rows(jobs: Sequence[Job]) -> None:
    """Those that have no result yet. A row that fails prints why, and leaves none."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])

    def attempt(job: Job) -> None:
        process = context.Process(target=_measure, args=(job,), name=job.recipe.name)
        process.start()
        process.join(_MOST_SECONDS)
        process.kill()
        process.join()
        outcome = f"{row['wall']:.0f} s" if (row := job.row()) else f"FAILED with status {process.exitcode}"
        print(f"{job.recipe.name}: {outcome}", file=sys.stderr, flush=True)

    with patch.dict(os.environ, _ONE_THREAD):
        pool = ThreadPoolExecutor(WORKERS)
        try:
            list(pool.map(attempt, [job for job in jobs if not job.result.exists()]))
        finally:
            pool.shutdown(cancel_futures=True)


def _measure(job: Job) -> None:
    start = time.monotonic()
    torch.set_num_threads(1)
    row = measured(job.recipe, job.split, untrained=job.untrained)
    (draft := job.result.with_suffix(".draft")).write_text(
        json.dumps(row | {"wall": time.monotonic() - start})
    )
    draft.replace(job.result)
