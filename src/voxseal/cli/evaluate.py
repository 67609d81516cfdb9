"""`voxseal evaluate`: measure a model on labelled speech."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.options import PATH, split_option
from voxseal.cli.output import json_option, show, tell
from voxseal.cli.reports import report_option, report_path, write_report
from voxseal.cli.voice import model_options, open_model_or_system

if TYPE_CHECKING:
    from voxseal_biometrics.evaluation.results import Evaluation


@click.command()
@click.argument("data", type=PATH)
@report_option
@model_options
@click.option("--threshold", type=click.FloatRange(-1, 1), help="Judge at this one instead of the model's.")
@split_option
@click.option("--group-by", multiple=True, metavar="COLUMN", help="Also report each value of this column.")
@click.option("--audio-root", type=PATH, help="Where relative paths start, if not beside DATA.")
@click.option(
    "--enroll-clips", type=click.IntRange(1, 100), default=3, show_default=True, help="Clips per enrollment."
)
@json_option
def evaluate(
    data: Path,
    report: Path | None,
    name: str | None,
    weights: Path | None,
    device: str,
    threshold: float | None,
    split: str | None,
    group_by: tuple[str, ...],
    audio_root: Path | None,
    enroll_clips: int,
) -> None:
    """Measure error rates on your own speech.

    DATA is a folder with one folder for each speaker, a CSV manifest with path and speaker columns, a
    VoxCeleb trial list, or a Kaldi data folder.
    """
    from voxseal_biometrics.evaluation import scoring
    from voxseal_biometrics.evaluation.datasets import read_dataset
    from voxseal_biometrics.evaluation.report import render

    report = report_path(report)
    dataset = read_dataset(data, split=split, group_by=group_by, audio_root=audio_root)
    model = open_model_or_system(name, weights, device)
    evaluation = scoring.evaluate(
        dataset,
        model,
        threshold=threshold,
        enroll_clips=enroll_clips,
        workers=model.workers,
        progress=True,
    )
    # The figures come first, so that a full disk does not cost a long run its result.
    show({**evaluation.to_json(), "report": str(report)}, _text(evaluation))
    title = data.resolve().name + (f", split {split}" if split else "")
    write_report(report, render(evaluation, title))
    tell(f"Plots and details: {report}")


def _text(evaluation: "Evaluation") -> str:
    from voxseal_biometrics.evaluation.results import TITLES

    overall = evaluation.overall
    lines = [
        f"{evaluation.model} at threshold {evaluation.threshold:.3f}: {overall.speakers:,} speakers, "
        f"{len(overall.genuine):,} genuine and {len(overall.impostor):,} impostor trials",
        "",
        *_table(
            [["", "", "95% interval"], *([title, *overall.written(key)] for key, title in TITLES.items())]
        ),
    ]
    if groups := [group for group in evaluation.groups.values() if group is not overall]:
        keys = ("eer", "false_accepts", "false_rejects")
        rows = [
            [g.name, f"{g.speakers:,}", *("{} ({})".format(*g.written(key)) for key in keys)] for g in groups
        ]
        lines += ["", *_table([["Group", "Speakers", *(TITLES[key] for key in keys)], *rows])]
    if evaluation.notes:
        lines += ["", *evaluation.notes]
    # Names come from the data, and must not drive the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
