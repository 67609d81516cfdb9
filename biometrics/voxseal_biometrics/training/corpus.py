"""The training audio, decoded and in memory. No audio is written to disk, so a resumed run decodes it again."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.evaluation.clips import Clip
from voxseal_biometrics.evaluation.datasets import audio_files
from voxseal_biometrics.speech import find_speech
from voxseal_biometrics.training.splits import MIN_TRAINING_SPEAKERS, Splits
from voxseal_biometrics.vad import VoiceDetector
from voxseal_errors import AudioError, InputError

_MIN_SAMPLES = RATE // 2
_MAX_SAMPLES = 12 * RATE
_RMS = 0.07
MAX_HOURS = 200
"""46 GB of samples."""


@dataclass(frozen=True)
class Utterance:
    samples: Samples = field(repr=False)
    speaker: str
    text: str | None = None


@dataclass(frozen=True, repr=False)
class Corpus:
    training: Sequence[Utterance]
    validation: Sequence[Utterance] = ()
    """From speakers who are not in `training`."""
    unlabelled: Sequence[Samples] = ()
    noises: Sequence[Samples] = ()
    rooms: Sequence[Samples] = ()
    """Room impulse responses."""


def extract_speech(samples: Samples, detector: VoiceDetector, *, phrase: bool = False) -> Samples:
    """Apply VAD and level normalisation, as a pack does. Raises AudioError if there is no speech.

    Every system gets its audio this way, in training and afterwards. A fixed `phrase` may be one word, too short
    for VAD, and is only normalised.
    """
    if not phrase:
        samples = find_speech(samples, detector).samples
    elif len(samples) and (std := samples.std()) > 1e-7:
        samples = (samples - samples.mean()) * (_RMS / std)
    else:
        raise AudioError("the recording is silent; check that the microphone is on, and record it again")
    if not phrase and len(samples) >= _MIN_SAMPLES:
        return samples
    samples = np.pad(samples[:_MAX_SAMPLES], (0, max(0, _MIN_SAMPLES - len(samples))))
    # Dither, because features take logarithms and the padding is digital silence.
    return np.asarray(samples + np.random.RandomState(0).normal(0, _RMS / 300, len(samples)), np.float32)


@dataclass(frozen=True)
class ExtraAudio:
    """Recordings with no speaker label."""

    unlabelled: Sequence[Clip] = ()
    noises: Sequence[Clip] = ()
    rooms: Sequence[Clip] = ()


def recordings_in(folder: str | os.PathLike[str] | None) -> list[Clip]:
    if folder is None:
        return []
    if not (clips := [Clip(Path(folder, path), "") for path in audio_files(Path(folder))]):
        raise InputError(f"{folder} holds no recordings; name a folder of audio files")
    return clips


def load_corpus(
    splits: Splits, extras: ExtraAudio, *, phrases: bool, progress: bool
) -> tuple[Corpus, list[str]]:
    """Decode every clip. Returns the corpus, and a note on the unusable clips if there were any."""
    detector, failures, samples_read = VoiceDetector(), list[str](), 0

    def speech(clip: Clip) -> Samples:
        return extract_speech(clip.audio(), detector, phrase=phrases)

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
                    failures.append(result)
                    continue
                usable.append(result)
                if (samples_read := samples_read + len(result.samples)) > MAX_HOURS * 3600 * RATE:
                    raise InputError(
                        f"training holds at most {MAX_HOURS} hours of sound; give it part of the data"
                    )
        finally:
            pool.shutdown(cancel_futures=True)
        if clips and not usable:
            raise InputError(f"none of the {title.lower()} can be used; the last is {failures[-1]}")
        return usable

    noises = read("Noises", extras.noises, Clip.audio)
    rooms = read("Rooms", extras.rooms, Clip.audio)
    training = read("Training clips", splits.training, speech)
    if len({utterance.speaker for utterance in training}) < MIN_TRAINING_SPEAKERS:
        raise InputError(f"too few speakers have usable speech; the first unusable clip is {failures[0]}")
    validation = read("Validation clips", splits.validation, speech)
    unlabelled = read("Unlabelled clips", extras.unlabelled, speech)
    corpus = Corpus(
        training, validation, *([each.samples for each in kind] for kind in (unlabelled, noises, rooms))
    )
    notes = [f"Unusable recordings left out: {len(failures):,}, such as {failures[0]}"] if failures else []
    return corpus, notes
