"""A recording as the means of the background mixture, adapted to it and laid end to end."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from voxseal_biometrics.training.classical.mixture import Mixture
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.parts import Encoder, Hear
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run

_UTTERANCES_PER_COMPONENT = 6


class Supervector(Encoder):
    """Scaled so that half the squared distance between two bounds the divergence between their mixtures."""

    def __init__(self, inputs: int, *, components: int = 64, relevance: float = 4) -> None:
        super().__init__(inputs)
        within("relevance", relevance, 0.01, 1000)
        self.background = Mixture(inputs, components)
        self.relevance, self.width = relevance, components * inputs

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        fit_background(self.background, corpus, hear, run)

    def forward(self, frames: Tensor) -> Tensor:
        shifts = self.background.shifts(frames, self.relevance)
        return (shifts * self.background.weights[:, None].sqrt()).flatten(1)


def fit_background(background: Mixture, corpus: Corpus, hear: Hear, run: Run) -> None:
    chosen = some(corpus.training, len(background.weights) * _UTTERANCES_PER_COMPONENT, run)
    background.fit(torch.cat(list(heard(chosen, hear))), run.seed)


def some(utterances: Sequence[Utterance], most: int, run: Run) -> list[Utterance]:
    return [
        utterances[index] for index in np.random.default_rng(run.seed).permutation(len(utterances))[:most]
    ]


def heard(utterances: Sequence[Utterance], hear: Hear) -> Iterator[Tensor]:
    """Each utterance's frames (time, inputs)."""
    for utterance in utterances:
        with torch.no_grad():
            frames = hear(torch.tensor(utterance.samples)[None])[0]
        yield frames
