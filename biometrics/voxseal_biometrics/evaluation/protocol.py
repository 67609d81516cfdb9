"""Which clips enroll each speaker and which are probes, when the data does not say."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from voxseal_biometrics.evaluation.clips import Clip, Indices

ENROLL_CLIPS = 3
MAX_IMPOSTOR_TRIALS = 1_000_000


@dataclass(frozen=True)
class Plan:
    """Clips are named by their indices in the dataset."""

    enrollments: list[tuple[int, ...]]
    probes: list[int]
    one_session: int
    """How many speakers have probes that may come from their enrollment's own session."""


def plan(clips: Sequence[Clip], enroll_clips: int = ENROLL_CLIPS) -> Plan:
    """Enroll from one session and probe with the others, since a shared room and microphone flatter a model.

    A speaker with a single clip is not enrolled, and serves only as an impostor.
    """
    speakers: dict[str, dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, clip in enumerate(clips):
        speakers[clip.speaker][clip.session].append(index)
    enrollments, probes, one_session = [], list[int](), 0
    for sessions in speakers.values():
        known = [indices for session, indices in sessions.items() if session is not None]
        if len(known) > 1:
            first = max(known, key=lambda indices: min(len(indices), enroll_clips))
            enrollments.append(tuple(first[:enroll_clips]))
            probes += (index for indices in known if indices is not first for index in indices)
            continue
        indices = sorted(index for indices in sessions.values() for index in indices)
        if count := min(enroll_clips, len(indices) - 1):
            enrollments.append(tuple(indices[:count]))
            one_session += 1
        probes += indices[count:]
    return Plan(enrollments, probes, one_session)


class _Transcribed(Protocol):
    @property
    def text(self) -> str | None: ...


Said = TypeVar("Said", bound=_Transcribed)


def commonest_phrase(clips: Sequence[Said]) -> list[Said]:
    """The clips that a text-dependent system can compare. Those without transcripts are taken to say one thing."""
    phrase = Counter(clip.text for clip in clips if clip.text).most_common(1)
    return [clip for clip in clips if not phrase or clip.text == phrase[0][0]]


def impostor_pairs(enrolled: Indices, spoken: Indices) -> tuple[Indices, Indices]:
    """Indices in two lists of speakers where the speakers differ: every pair, or a seeded sample of them."""
    total = len(enrolled) * len(spoken)
    if total > MAX_IMPOSTOR_TRIALS:
        pairs = np.random.default_rng(0).choice(total, MAX_IMPOSTOR_TRIALS, replace=False, shuffle=False)
    else:
        pairs = np.arange(total)
    first, second = np.divmod(pairs, max(1, len(spoken)))
    differ = enrolled[first] != spoken[second]
    return first[differ], second[differ]
