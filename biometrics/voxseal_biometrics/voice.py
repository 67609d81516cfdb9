"""A voice as the encoder heard it, before it is folded into a template or a probe."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from voxseal_biometrics.degrade import by_phone, in_room, with_noise
from voxseal_biometrics.encoders.batching import Encode
from voxseal_biometrics.speech import Speech

_COPY_WEIGHTS = np.array([0.53, 0.22, 0.25], np.float32)
"""An enrollment clip as recorded, by phone, and in a noisy room."""
_COPY_SNR_DB = 10


@dataclass(frozen=True, repr=False)
class Voice:
    embedding: NDArray[np.float32]
    seconds: float
    narrowband: float
    """The share of it that came by phone."""
    contrast: float


def probe_voice(speech: Speech, encode: Encode) -> Voice:
    return _voice(encode([speech.samples])[0], speech)


def probe_voices(speeches: Sequence[Speech], encode: Encode) -> list[Voice]:
    """In one call, which a GPU serves as one batch."""
    embeddings = encode([speech.samples for speech in speeches])
    return [_voice(embedding, speech) for embedding, speech in zip(embeddings, speeches, strict=True)]


def enrollment_voice(speech: Speech, encode: Encode, seed: int) -> Voice:
    """The voice as it sounds here and as it may sound later. Each `seed` imagines another line and room."""
    random = RandomState(seed)
    copies = (
        by_phone(speech.samples, random),
        with_noise(in_room(speech.samples, random), random, _COPY_SNR_DB),
    )
    embeddings = encode([speech.samples, *(Speech.of(copy, speech.seconds).samples for copy in copies)])
    return _voice((_COPY_WEIGHTS[:, None] * embeddings).sum(0), speech)


def merged(voices: Sequence[Voice]) -> Voice:
    """One voice from several clips. A longer clip counts for more, but never drowns another sitting."""
    weights = np.sqrt([min(voice.seconds, 8) for voice in voices])
    return Voice(
        np.average([voice.embedding for voice in voices], 0, weights).astype(np.float32),
        sum(voice.seconds for voice in voices),
        float(np.average([voice.narrowband for voice in voices], weights=weights)),
        float(np.average([voice.contrast for voice in voices], weights=weights)),
    )


def _voice(embedding: NDArray[np.float32], speech: Speech) -> Voice:
    return Voice(embedding, speech.seconds, float(speech.narrowband), speech.contrast)
