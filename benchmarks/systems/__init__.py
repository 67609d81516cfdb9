"""Every recipe, trained on the corpus and measured on speakers that it has not heard."""

import time

from benchmarks import OUT
from benchmarks.figure import Figure
from benchmarks.systems import table
from benchmarks.systems.row import has_inner_network, result_file
from benchmarks.systems.workers import WORKERS, Job, run_rows
from voxseal_biometrics.training.recipe import built_in

NEURAL_KINDS = ("neural", "training")
MINUTES = 60


def run() -> list[Figure]:
    """Rows that an earlier run finished are kept, and count for their share of the time."""
    jobs = [
        Job(
            kind,
            recipe,
            "eval",
            untrained=kind in NEURAL_KINDS or has_inner_network(recipe),
            result=result_file(recipe, "json"),
        )
        for kind, recipes in built_in().items()
        for recipe in recipes.values()
        if recipe.bench
    ]
    start, earlier = time.monotonic(), sum(row["wall"] for job in jobs if (row := job.row()))
    # The slow rows go first, so that both workers end together, and those that start from another's result last.
    run_rows(sorted(jobs, key=lambda job: (job.recipe.source is not None, not job.untrained)))
    minutes = (time.monotonic() - start + earlier / WORKERS) / 60
    table.write(OUT / "systems.md", jobs, minutes)
    figures = [figure for job in jobs for figure in table.figures(job)]
    return [*figures, Figure("wall time (minutes)", minutes, at_most=MINUTES)]
