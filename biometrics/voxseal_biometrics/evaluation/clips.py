"""Labelled speech, whatever layout it came in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics import audio

Indices = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Clip:
    """One recording of one speaker, or a span of it in seconds."""

    path: Path
    speaker: str
    session: str | None = None
    groups: tuple[str, ...] = ()
    """Such as "children", "women", "men" or "accent: scottish"."""
    channel: int | None = None
    span: tuple[float, float] | None = None
    text: str | None = None
    """What is said, as `tables.label` spells it."""
    split: str | None = None

    def audio(self) -> audio.Samples:
        if self.span:
            return audio.excerpt(self.path, *self.span, channel=self.channel)
        return audio.load(self.path, channel=self.channel)


@dataclass(frozen=True)
class Trials:
    """Comparisons that the data names. One is genuine when both of its sides have the same speaker."""

    enrollments: list[tuple[int, ...]]
    """The clips of each enrollment, as indices in the dataset's clips."""
    enrollment: Indices
    """For each trial, an index in `enrollments`."""
    probe: Indices
    """For each trial, an index in the dataset's clips."""


@dataclass(frozen=True)
class Dataset:
    clips: list[Clip]
    trials: Trials | None = None
    notes: tuple[str, ...] = ()
    """What was left out, and anything else that a reader of the results should know."""
