"""Conversations assembled from real speakers, with the times at which each one speaks.

The times come from the loudness of each source clip alone, and owe nothing to the product's voice detector.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from testkit.corpus import manifest_rows
from testkit.environment import SPEECH
from voxseal_biometrics.audio import RATE, Samples, load

STYLES = {
    "long turns with pauses": ((3, 10), (0.2, 1)),
    "long turns without pauses": ((3, 10), (0, 0)),
    "short turns with pauses": ((1, 3), (0.2, 1)),
    "short turns without pauses": ((1, 3), (0, 0)),
}
"""The seconds that a turn lasts, and those between turns."""
MIXED = (1, 8), (0, 0.7)
OVERLAPPING = (2, 8), (-1.5, 0.3)
PEOPLE = (2, 3, 4, 5, 6, 8)

_FRAME = RATE // 100
_PAUSE_FRAMES = 30
"""As in NIST's evaluations, a pause under 0.3 s counts as speech."""
_BAND = signal.butter(2, (150, 5000), "bandpass", fs=RATE, output="sos")

Style = tuple[tuple[float, float], tuple[float, float]]
Line = tuple[Samples, NDArray[np.bool_]]
"""Some speech, and whether each of its frames is spoken."""


@dataclass(frozen=True)
class Conversation:
    voices: dict[str, Samples]
    """What each person contributes, over the whole length."""
    turns: list[tuple[float, float, str]]

    def mixed(self) -> Samples:
        """With a faint hiss, so that no digital silence marks where turns were joined."""
        samples = np.sum(list(self.voices.values()), axis=0)
        return samples + 3e-4 * np.random.default_rng(0).standard_normal(len(samples), np.float32)


@cache
def sessions(split: str) -> dict[str, list[list[str]]]:
    """Each speaker's clips by session, the longest session first."""
    rows: dict[str, dict[str, list[dict[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for row in manifest_rows("read/", split):
        rows[row["speaker"]][row["session"]].append(row)
    return {
        speaker: [
            [row["path"] for row in session]
            for session in sorted(own.values(), key=lambda rows: -sum(float(row["seconds"]) for row in rows))
        ]
        for speaker, own in rows.items()
    }


def conversations(
    split: str, style: Style, seed: int, people: tuple[int, ...] = PEOPLE
) -> Iterator[Conversation]:
    """For each number of people, one among audiobook readers and one among accented speakers."""
    random = np.random.default_rng(seed)
    for count in people:
        for corpus in ("ls", "so"):
            speakers = [speaker for speaker in sessions(split) if speaker.startswith(corpus)]
            yield converse(
                split, list(map(str, random.choice(speakers, count, replace=False))), style, random
            )


def converse(split: str, speakers: list[str], style: Style, random: np.random.Generator) -> Conversation:
    """Each person speaks for 8 to 24 s, from one session, at a level of their own. No speech is used twice."""
    lines = {who: _lines(sessions(split)[who][0], style[0], random) for who in speakers}
    placed, turns, at, last = [], [], 50, None
    free = dict.fromkeys(speakers, 0)
    while waiting := [who for who in speakers if lines[who] and who != last]:
        left = np.array([len(lines[who]) for who in waiting])
        last = str(random.choice(waiting, p=left / left.sum()))
        samples, said = lines[last].pop(0)
        at = max(at, free[last])
        placed.append((last, at * _FRAME, samples))
        for (run,) in ndimage.find_objects(ndimage.label(said)[0]):
            turns.append(((at + run.start) / 100, (at + run.stop) / 100, last))
        free[last] = at + len(said)
        at = max(at, free[last] + round(100 * random.uniform(*style[1])))
    voices = {who: np.zeros((max(free.values()) + 50) * _FRAME, np.float32) for who, _, _ in placed}
    for who, start, samples in placed:
        voices[who][start : start + len(samples)] = samples
    return Conversation(voices, turns)


def _lines(paths: list[str], seconds: tuple[float, float], random: np.random.Generator) -> list[Line]:
    clips = [_trimmed(path) for path in paths]
    frames = np.vstack([clip for clip, _ in clips]) * np.float32(10 ** (random.uniform(-4, 4) / 20))
    said = np.concatenate([said for _, said in clips])
    loudness = ndimage.uniform_filter1d(frames.std(axis=1), 3)
    lines, start, total = [], 0, min(len(said), round(100 * random.uniform(8, 24)))
    while start + 100 * seconds[0] < total:
        # A turn ends at the quietest moment near its drawn length, which is mostly between words.
        near = min(start + round(100 * random.uniform(*seconds)), len(said) - 1)
        stop = near + int(loudness[near : near + 30].argmin())
        if len(spoken_at := start + np.flatnonzero(said[start:stop])) > 30:
            kept = slice(spoken_at[0], spoken_at[-1] + 1)
            lines.append((frames[kept].ravel(), said[kept]))
        start = stop
    return lines


@cache
def _trimmed(path: str) -> Line:
    """A clip's frames from its first word to its last. Speech is within 30 dB of its loud moments."""
    samples = load(SPEECH / path)
    frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
    power = np.square(signal.sosfilt(_BAND, frames.ravel())).reshape(frames.shape).mean(1)
    decibels = 10 * np.log10(ndimage.uniform_filter1d(power, 3).clip(1e-12))
    floor, loud = np.percentile(decibels, [5, 95])
    above = decibels > max(loud - 30, min(floor + 10, loud - 15))
    # Clicks and breaths do not begin speech: only what touches a loud moment counts.
    vowels = ndimage.binary_opening(decibels > loud - 18, np.ones(6))
    said = np.pad(ndimage.binary_propagation(vowels, mask=above), _PAUSE_FRAMES)
    said = ndimage.binary_closing(said, np.ones(_PAUSE_FRAMES))[_PAUSE_FRAMES:-_PAUSE_FRAMES]
    first, last = np.flatnonzero(said)[[0, -1]]
    kept = slice(max(0, first - 5), last + 6)
    return frames[kept] * np.float32(0.05 / frames[said].std()), said[kept]
