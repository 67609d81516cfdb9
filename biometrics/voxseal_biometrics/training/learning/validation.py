"""The equal error rate among speakers whom the network never trains on."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.evaluation.metrics import equal_error_rate
from voxseal_biometrics.training.corpus import Utterance
from voxseal_biometrics.training.learning.augmentation import excerpts

Embed = Callable[[Tensor], Tensor]
"""Waveforms to vectors."""
LENGTH = 2 * RATE
_SPEAKERS = 200
_EACH = 4
_BATCH = 32


def unit_vectors(embed: Embed, recordings: Sequence[Samples], random: Generator) -> Tensor:
    """Of one excerpt from each recording, on the CPU."""
    with torch.no_grad():
        parts = [recordings[start : start + _BATCH] for start in range(0, len(recordings), _BATCH)]
        return normalize(torch.cat([embed(excerpts(part, LENGTH, random)).float().cpu() for part in parts]))


class Trials:
    """Every pair among a few recordings of each speaker, with the same excerpts each time."""

    def __init__(self, utterances: Sequence[Utterance], random: Generator) -> None:
        spoken: dict[str, list[Samples]] = defaultdict(list)
        for place in random.permutation(len(utterances)):
            spoken[utterances[place].speaker].append(utterances[place].samples)
        chosen = [own[:_EACH] for own in sorted(spoken.values(), key=len, reverse=True)[:_SPEAKERS]]
        self._recordings = [samples for own in chosen for samples in own]
        speakers = np.repeat(np.arange(len(chosen)), [len(own) for own in chosen])
        self._first, self._second = np.triu_indices(len(speakers), 1)
        self._genuine = speakers[self._first] == speakers[self._second]
        self.possible = bool(self._genuine.any() and not self._genuine.all())

    def cosines(self, embed: Embed) -> tuple[Tensor, Tensor]:
        """The genuine trials' and the impostors'."""
        vectors = unit_vectors(embed, self._recordings, np.random.default_rng(0))
        cosines = (vectors @ vectors.T)[self._first, self._second]
        return cosines[self._genuine], cosines[~self._genuine]

    def error(self, embed: Embed) -> float:
        genuine, impostor = self.cosines(embed)
        return equal_error_rate(genuine.numpy(), impostor.numpy())
