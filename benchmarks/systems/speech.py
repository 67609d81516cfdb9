"""The bench's speech, decoded once and shared between its processes through memory-mapped files."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from filelock import FileLock

from benchmarks import OUT
from benchmarks.trials import protocol
from testkit.corpus import manifest_rows
from testkit.environment import SPEECH
from voxseal_biometrics.audio import Samples, load
from voxseal_biometrics.training.corpus import Corpus, Utterance, extract_speech
from voxseal_biometrics.training.splits import validation_speakers
from voxseal_biometrics.vad import VoiceDetector
from voxseal_errors import AudioError

FOLDER = OUT / "systems"


@dataclass(frozen=True)
class Recording:
    role: str
    speaker: str
    text: str
    samples: Samples
    """Empty if it was refused."""

    @property
    def pool(self) -> tuple[str, str]:
        """Who is compared with whom: the speakers of one corpus, saying the same phrase if it is fixed."""
        return self.speaker[:2], self.text


def corpus(*, phrases: bool) -> Corpus:
    """`read`, and `words` too for fixed phrases. The cohort's labels are withheld."""
    roles = defaultdict(list)
    for recording in _cached("train", _training):
        if len(recording.samples):
            roles[recording.role].append(recording)
    held_out = validation_speakers((each.speaker for each in roles["read"]), 0.1)
    labelled = roles["read"] + (roles["words"] if phrases else [])
    utterances = [Utterance(each.samples, each.speaker, each.text) for each in labelled]
    return Corpus(
        [each for each in utterances if each.speaker not in held_out],
        [each for each in utterances if each.speaker in held_out],
        *([each.samples for each in roles[role]] for role in ("cohort", "noise", "rir")),
    )


def trials(split: str, *, phrases: bool) -> list[Recording]:
    """Enrollments, and each probe twice: in the roles enroll, clean and noisy."""
    return _cached(f"{split}-{'phrases' if phrases else 'read'}", partial(_trials, split, phrases))


def _rows(split: str, *folders: str) -> list[dict[str, str]]:
    rows = [row | {"folder": row["path"].split("/")[0]} for row in manifest_rows("", split)]
    return [row for row in rows if row["folder"] in folders]


@cache
def _detector() -> VoiceDetector:
    return VoiceDetector()


def _heard(samples: Any, phrase: bool) -> Samples:
    try:
        return extract_speech(np.asarray(samples, np.float32), _detector(), phrase=phrase)
    except AudioError:
        return np.zeros(0, np.float32)


def _training() -> Iterator[Recording]:
    for row in _rows("train", "read", "words", "cohort", "noise", "rir"):
        samples = load(SPEECH / row["path"])
        if row["speaker"]:
            samples = _heard(samples, row["folder"] == "words")
        yield Recording(row["folder"], row["speaker"], row["transcript"], samples)


def _trials(split: str, phrases: bool) -> Iterator[Recording]:
    random = np.random.default_rng(0)
    noises, rooms = (
        [load(SPEECH / row["path"]) for row in _rows("eval" if split == "eval" else "train", folder)]
        for folder in ("noise", "rir")
    )
    if phrases:  # Some noises open with more silence than a word lasts.
        noises = [np.roll(noise, -np.abs(noise).argmax()) for noise in noises]
    people = defaultdict(list)
    for row in _rows(split, "digits", "words") if phrases else _rows(split, "read"):
        people[row["speaker"], row["transcript"] if phrases else ""].append(row)
    for (speaker, text), rows in people.items():
        enrollment, probes = (rows[:3], rows[3:]) if phrases else protocol().choose(rows)
        for row in enrollment:
            samples = protocol().middle(load(SPEECH / row["path"]), protocol().ENROLL_SECONDS)
            yield Recording("enroll", speaker, text, _heard(samples, phrases))
        for row in probes:
            clean = protocol().middle(load(SPEECH / row["path"]), 3)
            noisy = protocol().noisy(
                clean, noises[random.integers(len(noises))], rooms[random.integers(len(rooms))]
            )
            yield Recording("clean", speaker, text, _heard(clean, phrases))
            yield Recording("noisy", speaker, text, _heard(noisy, phrases))


def _cached(name: str, make: Callable[[], Iterator[Recording]]) -> list[Recording]:
    stem = FOLDER / "speech" / name
    stem.parent.mkdir(parents=True, exist_ok=True)
    index, sound = stem.with_suffix(".json"), stem.with_suffix(".npy")
    with FileLock(stem.with_suffix(".lock")):
        if not index.exists():
            made = list(make())
            np.save(sound, np.concatenate([each.samples for each in made]))
            listed = [(each.role, each.speaker, each.text, len(each.samples)) for each in made]
            (draft := stem.with_suffix(".partial")).write_text(json.dumps(listed))
            draft.replace(index)
    rows = json.loads(index.read_text())
    clips = np.split(np.asarray(np.load(sound, mmap_mode="c")), np.cumsum([row[3] for row in rows])[:-1])
    return [
        Recording(role, speaker, text, clip)
        for (role, speaker, text, _), clip in zip(rows, clips, strict=True)
    ]
