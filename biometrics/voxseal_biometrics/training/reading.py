"""Decodes a corpus into memory. No audio is written anywhere, so a run that resumes decodes it again."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.detection import VoiceDetector
from voxseal_biometrics.evaluation.clips import Clip
from voxseal_biometrics.evaluation.datasets import audio_files
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.division import MIN_TRAINING_SPEAKERS, Division
from voxseal_biometrics.training.hearing import heard
from voxseal_errors import AudioError, InputError

MAX_HOURS = 200
"""46 GB of samples."""


@dataclass(frozen=True)
class Sounds:
    """Recordings that have no speaker's name."""

    unlabelled: Sequence[Clip] = ()
    noises: Sequence[Clip] = ()
    rooms: Sequence[Clip] = ()


def recordings_in(folder: str | os.PathLike[str] | None) -> list[Clip]:
    if folder is None:
        return []
    if not (clips := [Clip(Path(folder, path), "") for path in audio_files(Path(folder))]):
        raise InputError(f"{folder} holds no recordings; name a folder of audio files")
    return clips


def read_corpus(
    division: Division, sounds: Sounds, *, phrases: bool, progress: bool
) -> tuple[Corpus, list[str]]:
    """And a note of what was unusable."""
    detector, refusals, samples_read = VoiceDetector(), list[str](), 0

    def speech(clip: Clip) -> Samples:
        return heard(clip.audio(), detector, phrase=phrases)

    def read(title: str, clips: Sequence[Clip], decode: Callable[[Clip], Samples]) -> list[Utterance]:
        nonlocal samples_read

        def attempt(clip: Clip) -> Utterance | str:
            try:
                return Utterance(decode(clip), clip.speaker, clip.text)
            except AudioError as error:
                return f"{clip.path}: {error}"

        usable, pool = [], ThreadPoolExecutor(os.cpu_count())
        try:
            for result in tqdm(
                pool.map(attempt, clips), title, len(clips), unit="clip", delay=1, disable=not progress
            ):
                if isinstance(result, str):
                    refusals.append(result)
                    continue
                usable.append(result)
                if (samples_read := samples_read + len(result.samples)) > MAX_HOURS * 3600 * RATE:
                    raise InputError(
                        f"training holds at most {MAX_HOURS} hours of sound; give it part of the data"
                    )
        finally:
            pool.shutdown(cancel_futures=True)
        if clips and not usable:
            raise InputError(f"none of the {title.lower()} can be used; the last is {refusals[-1]}")
        return usable

    noises = read("Noises", sounds.noises, Clip.audio)
    rooms = read("Rooms", sounds.rooms, Clip.audio)
    training = read("Training clips", division.training, speech)
    if len({utterance.speaker for utterance in training}) < MIN_TRAINING_SPEAKERS:
        raise InputError(f"too few speakers have usable speech; the first unusable clip is {refusals[0]}")
    validation = read("Validation clips", division.validation, speech)
    unlabelled = read("Unlabelled clips", sounds.unlabelled, speech)
    corpus = Corpus(
        training, validation, *([each.samples for each in kind] for kind in (unlabelled, noises, rooms))
    )
    return corpus, [f"Unusable recordings left out: {len(refusals):,}, such as {one}" for one in refusals[:1]]
