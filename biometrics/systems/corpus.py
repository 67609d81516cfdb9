"""The speech that a system learns from, decoded and in memory."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from biometrics.audio import Samples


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


def validation_speakers(speakers: Iterable[str], share: float) -> set[str]:
    """That share of the people with several clips, and at least two. The choice depends on names alone."""
    names = [name for name, clips in Counter(speakers).items() if clips > 1]
    names.sort(key=lambda name: hashlib.sha256(name.encode()).digest())
    return set(names[: max(2, round(share * len(names)))])
