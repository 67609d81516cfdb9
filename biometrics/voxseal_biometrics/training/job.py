"""One training, from labelled speech to a folder. All that can be refused quickly is, before the slow part."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from voxseal_biometrics.calibration.recalibrate import Calibration, divide, fewest_rejects
from voxseal_biometrics.checkpoints import Weights
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.encoders.devices import choose_device
from voxseal_biometrics.evaluation.datasets import Dataset, read_dataset
from voxseal_biometrics.importing import MAX_WIDTH
from voxseal_biometrics.training.division import divide_speech
from voxseal_biometrics.training.fusion import assemble
from voxseal_biometrics.training.learning.processes import leads, require_own_gpu
from voxseal_biometrics.training.learning.trainer import prepare
from voxseal_biometrics.training.neural.network import Network
from voxseal_biometrics.training.packing import write_system_pack
from voxseal_biometrics.training.reading import Sounds, read_corpus, recordings_in
from voxseal_biometrics.training.recipe import Recipe, Step, find_recipe
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.scoring.inner_product import InnerProduct
from voxseal_biometrics.training.sources import Source, open_source
from voxseal_biometrics.training.stored import Record, write_system
from voxseal_biometrics.training.system import Recogniser, System
from voxseal_biometrics.training.threshold import set_threshold, threshold_speakers
from voxseal_biometrics.training.workplace import beside, identity, workplace
from voxseal_errors import InputError

Place = str | os.PathLike[str]

_FIRST_TEACHING = ("curriculum", "distil", "pretraining", "rate")


@dataclass(frozen=True)
class Trained:
    folder: Path
    threshold: float
    unservable: str | None
    """Why the folder is for `load_system` and not a pack, if it is."""
    calibration: Calibration | None
    """A pack's."""


def train(
    data: Dataset | Place,
    recipe: Recipe | Place | None = None,
    *,
    out: Place,
    source: Place | None = None,
    weights: Weights = None,
    split: str | None = None,
    calibration_split: str | None = None,
    validation: float = 0.1,
    noises: Place | None = None,
    rooms: Place | None = None,
    unlabelled: Place | None = None,
    rate: float = 0.001,
    seed: int = 0,
    device: str = "auto",
    tell: Callable[[str], None] | None = None,
) -> Trained | None:
    """Train `recipe`, or adapt the model `source`, and set its threshold for a false-accept `rate`.

    After an interruption, the same call goes on. `tell` is given notes, and turns progress bars on. Under
    `torchrun` every process makes the call, and all but the first get None.
    """
    out, say = Path(os.path.abspath(out)), tell if tell and leads() else lambda _: None  # noqa: PTH100 (keeps links)
    if not 0 <= seed < 2**32:
        raise InputError(f"a seed is a whole number from 0 to {2**32 - 1}")
    recipe, start = _recipe_and_source(recipe, source, weights)
    system = assemble(recipe, seed)
    _require_suitable(system, start, unlabelled=unlabelled is not None)
    run = Run(
        seed, choose_device(device), beside(out), bool(tell) and leads(), start.network if start else None
    )
    require_own_gpu(run.device)

    dataset = data if isinstance(data, Dataset) else read_dataset(data)
    division = divide_speech(dataset, split=split, calibration_split=calibration_split, validation=validation)
    sounds = Sounds(*map(recordings_in, (unlabelled, noises, rooms)))
    if unservable := system.unservable:
        fitting, held_out = (
            None,
            threshold_speakers(division.calibration, rate, phrases=recipe.text_dependent),
        )
    else:
        fitting, held_out = divide(division.calibration, rate)
    settings = recipe.model_dump_json(exclude={"about"}), seed, start and start.sha256
    this_run = identity(settings, [division.training, division.validation, *vars(sounds).values()])

    with workplace(out, this_run) if leads() else nullcontext():
        corpus, unusable = read_corpus(division, sounds, phrases=recipe.text_dependent, progress=run.progress)
        for note in [*(note for note in dataset.notes if "--split" not in note), *division.notes, *unusable]:
            say(note)
        learning, watched = (
            len({each.speaker for each in part}) for part in (corpus.training, corpus.validation)
        )
        say(f"Training {recipe.name} on {learning:,} speakers and validating on {watched}, in {run.folder}")
        system.fit(corpus, run)
        if not leads():
            return None
        if fitting is not None:
            assert isinstance(system, System)
            say("Making the pack, and setting its thresholds on other speakers ...")
            made = write_system_pack(system, start, fitting, held_out, rate=rate, folder=out)
            if (rejected := fewest_rejects(made.false_rejects)) > 0.5:
                say(
                    f"At this rate it rejects {rejected:.0%} of genuine attempts or more. Train on more speech "
                    "and for more steps, or allow more --false-accepts with `voxseal model calibrate`."
                )
            return Trained(out, made.pack.thresholds[0], None, made)
        scale, threshold = set_threshold(system, held_out, rate, progress=run.progress)
        record = Record(
            name=out.name,
            recipe=recipe,
            unservable=str(unservable),
            scale=scale,
            threshold=threshold,
            false_accept_rate=rate,
            product=start.product if start else None,
        )
        write_system(out, record, system)
        return Trained(out, threshold, unservable, None)


def _recipe_and_source(
    recipe: Recipe | Place | None, source: Place | None, weights: Weights
) -> tuple[Recipe, Source | None]:
    if recipe is None:
        if source is None:
            raise InputError(
                "name a recipe with --recipe, or a model to adapt with --from; --list shows recipes"
            )
        start = open_source(source, weights)
        return _adapting(start.recipe), start
    recipe = recipe if isinstance(recipe, Recipe) else find_recipe(recipe)
    if source is None and recipe.source and recipe.source not in ENCODERS:
        raise InputError(f"{recipe.name} starts from a trained {recipe.source}; name its folder with --from")
    source = recipe.source if source is None else source
    return recipe, None if source is None else open_source(source, weights)


def _adapting(recipe: Recipe) -> Recipe:
    """The same network, without the ways in which it was first taught."""
    options = {key: value for key, value in recipe.encoder.options.items() if key not in _FIRST_TEACHING}
    return recipe.model_copy(update={"encoder": Step(name=recipe.encoder.name, **options), "source": None})


def _require_suitable(system: Recogniser, start: Source | None, *, unlabelled: bool) -> None:
    name = system.recipe.name
    networks = [part for part in system.modules() if isinstance(part, Network)]
    if start and not (isinstance(system, System) and networks):
        raise InputError(
            f"{name} has no neural encoder, and only that can start from a model; leave --from out"
        )
    for network in networks:
        if prepare(network, start.network if start else None, unlabelled=unlabelled) is not None and start:
            _require_same_features(system.recipe, start.recipe)
    back_end = system.back_end if isinstance(system, System) else None
    if isinstance(back_end, InnerProduct) and back_end.width > MAX_WIDTH and not system.unservable:
        raise InputError(
            f"a pack's vectors hold {MAX_WIDTH} numbers at most; give {name} the back end lda or pca"
        )


def _require_same_features(recipe: Recipe, first: Recipe) -> None:
    """Weights mean nothing for other features. Stages may be put in front, such as one that removes noise."""
    if first.front_end and recipe.front_end[-len(first.front_end) :] != first.front_end:
        stages = ", ".join(step.name for step in first.front_end)
        raise InputError(
            f"{recipe.name} would give the model's weights other features than they learned from; "
            f"end its front_end as the model's is ({stages}), with the same options"
        )
