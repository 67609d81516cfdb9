"""The speech that a system learns from, decoded and in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from voxseal_biometrics.audio import Samples


@dataclass(frozen=True)
class Utterance:
    samples: Samples = field(repr=False)
    speaker: str
    text: str | None = None


@dataclass(frozen=True, repr=False)
class Corpus:
    training: Sequence[Utterance]
    validation: Sequence[Utterance] = ()
    """Of other speakers."""
    unlabelled: Sequence[Samples] = ()
    noises: Sequence[Samples] = ()
    rooms: Sequence[Samples] = ()
    """Impulse responses."""
