"""The interfaces that every method implements (front end, encoder, back end), and checks for their options.

A recipe's options are a component's keyword arguments. Everything that a component learns is in its `state_dict`,
so a trained system is stored without pickle, and its attribute names are part of the stored format.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from voxseal_biometrics.training.corpus import Corpus
from voxseal_errors import InputError

FeatureExtractor = Callable[[Tensor], Tensor]
"""The fitted stages before a component. It maps waveforms (batch, samples) to that component's input."""
Scores = NDArray[np.float64]
MAX_STEPS = 10_000_000


@dataclass(frozen=True)
class RunConfig:
    """The settings of one training run that its recipe does not decide."""

    seed: int = 0
    device: str = "cpu"
    folder: Path | None = None
    """For checkpoints and learning curves. A run resumes from the checkpoints that it finds there."""
    progress: bool = False
    source: nn.Module | None = field(default=None, repr=False)
    """A trained model to fine-tune, prune or distil. It maps waveforms (batch, samples) to embeddings."""


class Component(nn.Module):
    unservable: str | None = None
    """Why it cannot be exported to a pack, as the end of a sentence that starts with its name."""


class FrontEnd(Component, ABC):
    """One stage from (batch, time, inputs) to (batch, time', width). A waveform has one input.

    Stages are chained, so pre-processing, features and their normalisation are all front ends.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = inputs

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        """Most stages have nothing to learn."""

    @abstractmethod
    def forward(self, signal: Tensor) -> Tensor: ...


class Encoder(Component, ABC):
    """Maps frames (batch, time, inputs) to embeddings (batch, width), or to the frames that its back end models."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.width = inputs

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        """Plain pooling has nothing to learn."""

    @abstractmethod
    def forward(self, frames: Tensor) -> Tensor: ...


class BackEnd(Component, ABC):
    """Scores encodings, each of one recording and without the batch axis. A higher score means more similar."""

    clips = 20_000
    """The maximum number of recordings that `fit` is given."""
    copies = 0
    """How many augmented copies (telephone, noise) of each recording `fit` is also given."""

    def __init__(self, inputs: int) -> None:
        super().__init__()

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        """Fit on background speakers, who are never enrolled."""

    @abstractmethod
    def enroll(self, encodings: Sequence[Tensor]) -> Any:
        """One person's template, in whatever form `score` takes."""

    @abstractmethod
    def score(self, templates: Sequence[Any], probes: Sequence[Tensor]) -> Scores:
        """The (templates, probes) matrix. No score depends on which other templates or probes are given."""


def check_range(name: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise InputError(f"`{name}` is {value}; choose a value from {minimum} to {maximum}")


def check_schedule(steps: int, rate: float) -> None:
    check_range("steps", steps, 0, MAX_STEPS)
    check_range("rate", rate, 1e-9, 1)


def check_odd(name: str, value: int, maximum: int) -> None:
    check_range(name, value, 3, maximum)
    if value % 2 == 0:
        raise InputError(f"`{name}` is {value}; choose an odd number, so that it has a middle")


def require_waveform(inputs: int) -> None:
    if inputs != 1:
        raise InputError("this stage takes a waveform; put it before framing and features")
