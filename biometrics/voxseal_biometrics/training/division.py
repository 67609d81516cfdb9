"""Divides labelled speech by speaker: some to learn from, some to watch training on, some to set thresholds on."""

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
class Division:
    """No speaker is in two parts."""

    training: list[Clip]
    validation: list[Clip]
    calibration: list[Clip]
    notes: list[str]


def divide_speech(
    dataset: Dataset,
    *,
    split: str | None = None,
    calibration_split: str | None = None,
    validation: float = 0.1,
) -> Division:
    """Of data with splits, only `train` and `calibrate` are used, unless others are named."""
    if not 0 < validation <= 0.5:
        raise InputError("the share of speakers for validation must be above 0 and at most 0.5")
    clips, calibration, notes = dataset.clips, list[Clip](), list[str]()
    splits = sorted({clip.split for clip in clips if clip.split})
    if splits or split or calibration_split:
        learning = label(split or "train")
        setting = label(calibration_split or "calibrate")
        for name in (learning, setting) if calibration_split else (learning,):
            if name not in splits:
                choice = f"name one of {', '.join(splits)}" if splits else "it has none, so leave that out"
                raise InputError(
                    f"the data has no split {name!r} for --split or --calibration-split; {choice}"
                )
        clips = [clip for clip in dataset.clips if clip.split == learning]
        known = {clip.speaker for clip in clips}
        calibration = [clip for clip in dataset.clips if clip.split == setting and clip.speaker not in known]
        if unused := len(dataset.clips) - len(clips) - len(calibration):
            used = f"{learning} to learn from" + (f" and {setting} for thresholds" if calibration else "")
            notes.append(f"Using the split {used}. Rows left out: {unused:,}.")
        if calibration_split and not calibration:
            raise InputError(f"every speaker in {setting} is in {learning} too; name a split of other people")
    if not calibration:
        calibration, clips = _parted(
            clips, _some(_speakers(clips), CALIBRATION_SHARE, MIN_SPEAKERS, MAX_SPEAKERS)
        )
    watched, training = _parted(clips, validation_speakers(_speakers(clips), validation))
    if sum(count > 1 for count in Counter(_speakers(training)).values()) < MIN_TRAINING_SPEAKERS:
        raise InputError(
            f"training takes {MIN_TRAINING_SPEAKERS} speakers with two clips or more, besides 2 for validation "
            f"and {MIN_SPEAKERS} to set thresholds on; add speakers"
        )
    return Division(training, watched, calibration, notes)


def validation_speakers(speakers: Iterable[str], share: float) -> set[str]:
    """Given each clip's speaker."""
    return _some(speakers, share, 2, _MAX_VALIDATION_SPEAKERS)


def _some(speakers: Iterable[str], share: float, least: int, most: int) -> set[str]:
    """Of the people with several clips. The choice depends on names alone, so every seed is judged alike."""
    names = [name for name, clips in Counter(speakers).items() if clips > 1]
    names.sort(key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    return set(names[: min(most, max(least, round(share * len(names))))])


def _speakers(clips: list[Clip]) -> list[str]:
    return [clip.speaker for clip in clips]


def _parted(clips: list[Clip], speakers: set[str]) -> tuple[list[Clip], list[Clip]]:
    return [c for c in clips if c.speaker in speakers], [c for c in clips if c.speaker not in speakers]
