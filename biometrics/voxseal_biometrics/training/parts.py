"""The three interfaces that every method stands behind: front end, encoder and back end.

A recipe's options are a part's keyword arguments. All that a part learns is in its `state_dict`, so a trained
system is stored without pickle.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.run import Run

Hear = Callable[[Tensor], Tensor]
"""Everything before a part, already fitted: waveforms (batch, samples) to the part's input."""
Scores = NDArray[np.float64]


class Part(nn.Module):
    unservable: str | None = None
    """Why no pack can hold it, as the end of a sentence that starts with its name."""


class FrontEnd(Part, ABC):
    """One stage from (batch, time, inputs) to (batch, time', width). A waveform has one input.

    Stages are chained, so pre-processing, features and their normalisation are all front ends.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = inputs

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        """Most stages have nothing to learn."""

    @abstractmethod
    def forward(self, signal: Tensor) -> Tensor: ...


class Encoder(Part, ABC):
    """Frames (batch, time, inputs) to vectors (batch, width), or to the frames that its back end models."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = inputs

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        """Plain pooling has nothing to learn."""

    @abstractmethod
    def forward(self, frames: Tensor) -> Tensor: ...


class BackEnd(Part, ABC):
    """Compares encodings, each of one recording and without the batch axis. A higher score is more alike."""

    clips = 20_000
    """The most recordings that `fit` is given."""
    copies = 0
    """How many copies of each it is given too, as if by phone or in noise."""

    def __init__(self, inputs: int) -> None:
        super().__init__()

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        """Learn from people who will never be enrolled."""

    @abstractmethod
    def enroll(self, encodings: Sequence[Tensor]) -> Any:
        """One person's template, in whatever form `score` takes."""

    @abstractmethod
    def score(self, templates: Sequence[Any], probes: Sequence[Tensor]) -> Scores:
        """(templates, probes). No score depends on which other templates or probes are given."""
