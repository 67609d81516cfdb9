"""The EER on validation speakers, whom the network never trains on."""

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
from voxseal_biometrics.training.trainer.augmentation import random_crops

Embed = Callable[[Tensor], Tensor]
"""Maps waveforms to embeddings."""
_CROP_SAMPLES = 2 * RATE
_MAX_SPEAKERS = 200
_CLIPS_PER_SPEAKER = 4
_BATCH = 32


def unit_embeddings(embed: Embed, recordings: Sequence[Samples], rng: Generator) -> Tensor:
    """The unit-length embedding of one crop from each recording, on the CPU."""
    with torch.no_grad():
        batches = [recordings[start : start + _BATCH] for start in range(0, len(recordings), _BATCH)]
        return normalize(
            torch.cat([embed(random_crops(batch, _CROP_SAMPLES, rng)).float().cpu() for batch in batches])
        )


class TrialList:
    """Every pair among a few recordings of each speaker, with the same crops each time."""

    def __init__(self, utterances: Sequence[Utterance], rng: Generator) -> None:
        by_speaker: dict[str, list[Samples]] = defaultdict(list)
        for index in rng.permutation(len(utterances)):
            by_speaker[utterances[index].speaker].append(utterances[index].samples)
        chosen = [
            clips[:_CLIPS_PER_SPEAKER]
            for clips in sorted(by_speaker.values(), key=len, reverse=True)[:_MAX_SPEAKERS]
        ]
        self._recordings = [samples for clips in chosen for samples in clips]
        speakers = np.repeat(np.arange(len(chosen)), [len(clips) for clips in chosen])
        self._first, self._second = np.triu_indices(len(speakers), 1)
        self._genuine = speakers[self._first] == speakers[self._second]
        self.usable = bool(self._genuine.any() and not self._genuine.all())

    def cosines(self, embed: Embed) -> tuple[Tensor, Tensor]:
        """The scores of the genuine trials, and of the impostor trials."""
        vectors = unit_embeddings(embed, self._recordings, np.random.default_rng(0))
        cosines = (vectors @ vectors.T)[self._first, self._second]
        return cosines[self._genuine], cosines[~self._genuine]

    def eer(self, embed: Embed) -> float:
        genuine, impostor = self.cosines(embed)
        return equal_error_rate(genuine.numpy(), impostor.numpy())
