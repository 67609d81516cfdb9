"""Splits labelled speech by speaker into training, validation and calibration sets."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from voxseal_biometrics.calibration.recalibrate import MAX_SPEAKERS, MIN_SPEAKERS
from voxseal_biometrics.evaluation.clips import Clip, Dataset
from voxseal_biometrics.evaluation.tables import label
from voxseal_errors import InputError

CALIBRATION_SHARE = 0.25
MIN_TRAINING_SPEAKERS = 4
_MAX_VALIDATION_SPEAKERS = 100


@dataclass(frozen=True)
class Splits:
    """No speaker is in two of the sets."""

    training: list[Clip]
    validation: list[Clip]
    calibration: list[Clip]
    notes: list[str]


def split_by_speaker(
    dataset: Dataset,
    *,
    split: str | None = None,
    calibration_split: str | None = None,
    validation: float = 0.1,
) -> Splits:
    """If the data has its own splits, only `train` and `calibrate` are used, unless others are named."""
    if not 0 < validation <= 0.5:
        raise InputError("the share of speakers for validation must be above 0 and at most 0.5")
    clips, calibration, notes = dataset.clips, list[Clip](), list[str]()
    splits = sorted({clip.split for clip in clips if clip.split})
    if splits or split or calibration_split:
        train_name = label(split or "train")
        calibration_name = label(calibration_split or "calibrate")
        for name in (train_name, calibration_name) if calibration_split else (train_name,):
            if name not in splits:
                choice = f"name one of {', '.join(splits)}" if splits else "it has none, so leave that out"
                raise InputError(
                    f"the data has no split {name!r}; {choice}", hint="check --split and --calibration-split"
                )
        clips = [clip for clip in dataset.clips if clip.split == train_name]
        known = {clip.speaker for clip in clips}
        calibration = [
            clip for clip in dataset.clips if clip.split == calibration_name and clip.speaker not in known
        ]
        if unused := len(dataset.clips) - len(clips) - len(calibration):
            also = f" and {calibration_name} for thresholds" if calibration else ""
            notes.append(f"Using the split {train_name} to learn from{also}. Rows left out: {unused:,}.")
        if calibration_split and not calibration:
            raise InputError(
                f"every speaker in {calibration_name} is in {train_name} too; name a split of other people"
            )
    if not calibration:
        calibration, clips = _partition(
            clips, _choose_speakers(_speakers(clips), CALIBRATION_SHARE, MIN_SPEAKERS, MAX_SPEAKERS)
        )
    held_out, training = _partition(clips, validation_speakers(_speakers(clips), validation))
    if sum(count > 1 for count in Counter(_speakers(training)).values()) < MIN_TRAINING_SPEAKERS:
        raise InputError(
            f"training takes {MIN_TRAINING_SPEAKERS} speakers with two clips or more, besides 2 for validation "
            f"and {MIN_SPEAKERS} to set thresholds on; add speakers"
        )
    return Splits(training, held_out, calibration, notes)


def validation_speakers(speakers: Iterable[str], share: float) -> set[str]:
    """The speakers to hold out for validation. `speakers` has one entry for each clip."""
    return _choose_speakers(speakers, share, 2, _MAX_VALIDATION_SPEAKERS)


def _choose_speakers(speakers: Iterable[str], share: float, minimum: int, maximum: int) -> set[str]:
    """A share of the speakers with several clips, chosen by name alone so that every seed gets the same ones."""
    names = [name for name, clips in Counter(speakers).items() if clips > 1]
    names.sort(key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    return set(names[: min(maximum, max(minimum, round(share * len(names))))])


def _speakers(clips: list[Clip]) -> list[str]:
    return [clip.speaker for clip in clips]


def _partition(clips: list[Clip], speakers: set[str]) -> tuple[list[Clip], list[Clip]]:
    return [c for c in clips if c.speaker in speakers], [c for c in clips if c.speaker not in speakers]
