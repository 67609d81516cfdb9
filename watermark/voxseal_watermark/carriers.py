"""Speech for triggers to ride on, and for the mark to leave alone."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Audio, Samples, load
from voxseal_biometrics.evaluation.datasets import Clip, Dataset, read_dataset
from voxseal_biometrics.speech import find_speech
from voxseal_biometrics.vad import VoiceDetector
from voxseal_errors import AudioError, InputError

Speech = str | os.PathLike[str] | Dataset | Sequence[Audio]
"""Recordings, or labelled speech in any layout that `read_dataset` knows."""

MIN_SECONDS, MAX_SECONDS = 2, 4


def read_carriers(speech: Speech, wanted: int, *, at_least: int = 1) -> list[Samples]:
    """Up to `wanted` stretches of speech, one from each recording, from as many speakers as there are."""
    usable = islice(_usable(speech), wanted)
    carriers = list(tqdm(usable, "Reading speech", wanted, unit="clip", delay=1))
    if len(carriers) < at_least:
        raise InputError(
            f"this needs at least {at_least} recording(s) with {MIN_SECONDS} s of speech each, "
            f"and found {len(carriers)}; bring more"
        )
    return carriers


def _usable(speech: Speech) -> Iterator[Samples]:
    if isinstance(speech, str | os.PathLike):
        speech = read_dataset(speech)
    if isinstance(speech, Dataset):
        readers = [clip.audio for clip in _speakers_in_turn(speech.clips)]
    else:
        readers = [partial(load, audio) for audio in speech]
    detector = VoiceDetector()
    for read in readers:
        with suppress(AudioError):
            samples = find_speech(read(), detector).samples
            if len(samples) >= MIN_SECONDS * RATE:
                yield samples[: MAX_SECONDS * RATE].copy()


def _speakers_in_turn(clips: Iterable[Clip]) -> list[Clip]:
    """Everyone's first clip, then everyone's second. Shuffled, since a corpus often lists like with like."""
    shuffled = list(clips)
    np.random.RandomState(0).shuffle(shuffled)  # type: ignore[arg-type]
    seen = Counter[str]()

    def turn(clip: Clip) -> int:
        seen[clip.speaker] += 1
        return seen[clip.speaker]

    return sorted(shuffled, key=turn)
