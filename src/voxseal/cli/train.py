"""`voxseal train`: make a model of your own, or adapt one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from voxseal.cli.model import fitting_options, show_calibration
from voxseal.cli.options import PATH
from voxseal.cli.output import json_option, show, tell


@click.command()
@click.argument("data", type=PATH, required=False)
@click.option(
    "--recipe", metavar="NAME|FILE.toml", help="What to train. [default with --from: that model's own]"
)
@click.option("--list", "listing", is_flag=True, help="List the built-in recipes.")
@click.option("--out", type=PATH, default="trained", show_default=True, help="The new model's folder.")
@click.option(
    "--from", "source", metavar="MODEL", help="A model's name or folder, to adapt, prune or distil."
)
@click.option("--weights", type=PATH, help="That model's checkpoint file. [default: VOXSEAL_WEIGHTS]")
@fitting_options
@click.option(
    "--calibration-split", help="The rows to set thresholds on. [default: calibrate, if there is one]"
)
@click.option("--validation", default=0.1, show_default=True, help="The share of speakers to validate on.")
@click.option("--noises", type=PATH, help="A folder of sounds without speech. [default: simulated ones]")
@click.option("--rooms", type=PATH, help="A folder of impulse responses. [default: simulated ones]")
@click.option("--unlabelled", type=PATH, help="A folder of speech, for the recipes that learn from it.")
@click.option("--seed", default=0, show_default=True)
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@json_option
def train(
    data: Path | None,
    listing: bool,
    weights: Path | None,
    group_by: Sequence[str],
    audio_root: Path | None,
    **options: Any,
) -> None:
    """Train a model on the speech in DATA, which is anything that `voxseal evaluate` reads.

    Of a manifest with splits it learns from `train` alone, unless --split names another. If it is interrupted,
    run the same command again.
    """
    if listing:
        _list_recipes()
        return
    if data is None:
        raise click.UsageError("name the speech to train on, or ask for --list")
    from voxseal_biometrics.evaluation.datasets import read_dataset
    from voxseal_biometrics.settings import VoiceSettings
    from voxseal_biometrics.training import pipeline

    dataset = read_dataset(data, group_by=group_by, audio_root=audio_root)
    trained = pipeline.train(dataset, weights=weights or VoiceSettings().weights, tell=tell, **options)
    if trained and trained.calibration:
        show_calibration(trained.calibration, options["rate"])
    elif trained:
        show(
            {
                "system": str(trained.folder),
                "threshold": trained.threshold,
                "false_accept_rate": options["rate"],
                "unservable": trained.unservable,
            },
            f"Trained, with the threshold {trained.threshold:.3f}. It cannot be served: {trained.unservable}.\n"
            f"Use it in `voxseal evaluate` and `voxseal compare` with --model {trained.folder}",
        )


def _list_recipes() -> None:
    from voxseal_biometrics.training.recipe import built_in

    kinds, lines = built_in(), []
    for kind, recipes in kinds.items():
        lines += [kind.title(), *(f"  {name:<24} {recipe.about}" for name, recipe in recipes.items())]
    rows = [{"kind": kind, **recipe.model_dump()} for kind in kinds for recipe in kinds[kind].values()]
    show({"recipes": rows}, "\n".join(lines))
