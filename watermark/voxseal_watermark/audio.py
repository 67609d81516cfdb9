"""Reads the carriers, which are the speech that triggers are mixed into, and encodes audio for a suspect."""

import io
import os
import wave
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Audio, Samples, load
from voxseal_biometrics.evaluation.datasets import Clip, Dataset, read_dataset
from voxseal_biometrics.features import FRAME, HOP, FilterBank
from voxseal_biometrics.speech import find_speech
from voxseal_biometrics.vad import VoiceDetector
from voxseal_errors import AudioError, InputError

Speech = str | os.PathLike[str] | Dataset | Sequence[Audio]
"""Recordings, or labelled speech in any layout that `read_dataset` knows."""

MIN_SECONDS, MAX_SECONDS = 2, 4


def read_carriers(speech: Speech, wanted: int, *, at_least: int = 1) -> list[Samples]:
    """Up to `wanted` stretches of speech, one from each recording, from as many speakers as there are."""
    usable = islice(_usable(speech), wanted)
    carriers = list(tqdm(usable, "Reading speech", wanted, unit="clip", delay=1, disable=None))
    if len(carriers) < at_least:
        raise InputError(
            f"this needs at least {at_least} recording(s) with {MIN_SECONDS} s of speech each, "
            f"and found {len(carriers)}; give more"
        )
    return carriers


def to_wav(samples: Samples) -> bytes:
    """An ordinary file: 16 kHz, 16 bits, mono."""
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((samples * 32_000 / max(1, np.abs(samples).max())).round().astype("=i2").tobytes())
    return file.getvalue()


def log_mel(samples: Samples, bank: FilterBank) -> NDArray[np.float32]:
    """Apply a bank that has a floor, as the encoders do: (frames, bands)."""
    frames = sliding_window_view(samples, FRAME)[::HOP]
    energy = (frames @ bank.basis) ** 2 @ bank.mel
    return np.asarray(np.log(np.clip(energy, bank.floor, None)))


def _usable(speech: Speech) -> Iterator[Samples]:
    if isinstance(speech, str | os.PathLike):
        speech = read_dataset(speech)
    if isinstance(speech, Dataset):
        readers = [clip.audio for clip in _round_robin(speech.clips)]
    else:
        readers = [partial(load, audio) for audio in speech]
    detector = VoiceDetector()
    for read in readers:
        with suppress(AudioError):
            samples = find_speech(read(), detector).samples
            if len(samples) >= MIN_SECONDS * RATE:
                yield samples[: MAX_SECONDS * RATE].copy()


def _round_robin(clips: Iterable[Clip]) -> list[Clip]:
    """Each speaker's first clip, then each one's second. Shuffled, since a corpus is often sorted by source."""
    shuffled = list(clips)
    np.random.RandomState(0).shuffle(shuffled)  # type: ignore[arg-type]
    seen = Counter[str]()

    def turn(clip: Clip) -> int:
        seen[clip.speaker] += 1
        return seen[clip.speaker]

    return sorted(shuffled, key=turn)
