"""From a decoded recording to the speech in it: levelled, without long pauses, and judged usable or not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biometrics.audio import RATE, Samples
from biometrics.detection import CHUNK, VoiceDetector
from biometrics.errors import AudioError

MIN_SECONDS = 0.45
MAX_SECONDS = 30
"""Speech beyond this adds time and no accuracy, and is left out."""

_LEVEL = 0.1
_SILENCE = 1e-7
_SURE, _POSSIBLE = 0.5, 0.2
_MARGIN_CHUNKS = 3


@dataclass(frozen=True, repr=False)
class Speech:
    samples: Samples
    seconds: float
    """How much of it is surely speech."""


def levelled(samples: Samples) -> Samples:
    """Without offset, and at the same loudness whatever the recording's gain and however long its pauses."""
    if len(samples) < CHUNK:
        raise AudioError(f"the recording lasts only {len(samples) / RATE:.2f} s; say the whole phrase")
    centred = samples - samples.mean(dtype=np.float64)
    loudness = np.sort(_loudness(centred))
    # The loudest few chunks may be a click or a cough.
    loud = loudness[-min(8, len(loudness))]
    if loud < _SILENCE:
        raise AudioError("the recording is silent; check that the microphone is on, and record it again")
    return np.asarray(centred * (_LEVEL / loud), np.float32)


def find_speech(samples: Samples, detector: VoiceDetector) -> Speech:
    """Raises AudioError unless there is enough speech to score."""
    samples = levelled(samples)
    chances = detector.probabilities(samples)
    seconds = np.count_nonzero(chances > _SURE) * CHUNK / RATE
    if seconds < 0.1:
        raise AudioError("heard no speech, only other sound; move closer to the microphone and speak again")
    if seconds < MIN_SECONDS:
        raise AudioError(f"heard only {seconds:.1f} s of speech; say the whole phrase")
    near = np.convolve(chances > _POSSIBLE, np.ones(2 * _MARGIN_CHUNKS + 1), "same") > 0
    kept = samples[near.repeat(CHUNK)[: len(samples)]][: MAX_SECONDS * RATE]
    return Speech(levelled(kept), min(float(seconds), MAX_SECONDS))


def _loudness(samples: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(samples[: len(samples) // CHUNK * CHUNK].reshape(-1, CHUNK).std(axis=1))
