"""The rows as figures with their targets, and as a Markdown table."""

import math
from collections.abc import Sequence
from pathlib import Path

from benchmarks.figure import Figure, processor
from benchmarks.systems.workers import Job

CLEARLY = 45
"""Chance is an EER of 50%. The whole 95% interval, resampled by speaker, must lie this far below it."""
_TITLES = (
    "Recipe",
    "Method",
    "EER clean",
    "EER noisy",
    "Untrained",
    "Top-1",
    "Size",
    "Training",
    "Speed",
    "Pack",
    "Met",
)


def figures(job: Job) -> list[Figure]:
    name = job.recipe.name
    if (row := job.row()) is None:
        return [Figure(f"{name}: trained and measured", 0, at_least=1)]
    clean = 100 * row["clean"]["value"]
    found = [
        Figure(
            f"{name}: beats chance clearly, top of the EER's interval (%)",
            100 * row["clean"]["high"],
            at_most=CLEARLY,
        )
    ]
    if job.untrained:
        bare = 100 * row["untrained"]["value"]
        title = f"{name}: beats its untrained weights, EER (%)"
        found.append(Figure(title, clean, peer=bare, at_most=math.nextafter(bare, -1)))
    return found


def write(page: Path, jobs: Sequence[Job], minutes: float) -> None:
    lines, kind = [_line(_TITLES), _line(["---"] * 2 + ["---:"] * 7 + ["---"] * 2)], None
    for job in jobs:
        if job.kind != kind:
            kind = job.kind
            lines.append(_line([f"**{kind.title()}**", *[""] * (len(_TITLES) - 1)]))
        lines.append(_line(_cells(job)))
    met = sum(_met(job) for job in jobs)
    summary = (
        f"{met} of {len(jobs)} rows meet their targets. The run took {minutes:.0f} minutes on {processor()}."
    )
    page.write_text("\n".join([*lines, "", summary, ""]), encoding="utf-8")


def _cells(job: Job) -> list[str]:
    named = [f"`{job.recipe.name}`", job.recipe.about + " †" * job.recipe.text_dependent]
    if (row := job.row()) is None:
        return [*named, "failed", *[""] * (len(_TITLES) - 4), "**no**"]
    clean = row["clean"]
    return [
        *named,
        f"{100 * clean['value']:.1f} ({100 * clean['low']:.0f}-{100 * clean['high']:.0f})",
        *(f"{100 * row[key]['value']:.1f}" if key in row else "" for key in ("noisy", "untrained", "top_1")),
        f"{math.ceil(row['bytes'] / 1000):,}",
        f"{row['training']:.1f}",
        f"{float(format(row['speed'], '.2g')):,.0f}",
        "" if row["unservable"] else "yes",
        "yes" if _met(job) else "**no**",
    ]


def _met(job: Job) -> bool:
    return all(figure.met for figure in figures(job))


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
