"""Samples batches of equally long crops, grouped by speaker."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator, RandomState
from torch import Tensor

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.trainer.augmentation import SPEEDS, random_crops, simulated_noises
from voxseal_biometrics.training.trainer.config import TrainingConfig
from voxseal_errors import InputError

NO_TEXT = -100
"""The label that torch's cross-entropy ignores."""
_TEXT_SHARE = 0.25
_PAUSE_SAMPLES = RATE // 10
_MAX_PAUSES = 1000


@dataclass(frozen=True, repr=False)
class Batch:
    waves: Tensor
    """(groups x per_speaker, samples)."""
    labels: Tensor
    """(groups). With speed perturbation, each speaker at each speed is a separate class."""
    texts: Tensor
    """(groups x per_speaker)."""


class BatchSampler:
    def __init__(self, corpus: Corpus, config: TrainingConfig, rng: Generator) -> None:
        by_speaker: dict[str, list[Utterance]] = defaultdict(list)
        for utterance in corpus.training:
            by_speaker[utterance.speaker].append(utterance)
        if len(by_speaker) < 2:
            raise InputError("a network learns to tell speakers apart; give it speech of at least two")
        self._config, self._speakers = config, len(by_speaker)
        self._sources = list(by_speaker.values())
        self.texts = _shared_texts(corpus.training) if config.text else {}
        # Uniform weights would overuse a speaker with one clip, and weights by duration would favour the talkative.
        weights = np.sqrt(
            [sum(len(utterance.samples) for utterance in utterances) for utterances in self._sources]
        )
        weights /= weights.sum()
        if self.texts:
            transcribed = np.array(
                [
                    np.mean([utterance.text in self.texts for utterance in utterances])
                    for utterances in self._sources
                ]
            )
            weights = (1 - _TEXT_SHARE) * weights + _TEXT_SHARE * transcribed / transcribed.sum()
        if config.non_speech:
            kinds = _non_speech(corpus, rng)
            self._sources += [[Utterance(samples, "") for samples in kind] for kind in kinds]
            weights = np.append(
                (1 - config.non_speech) * weights, [config.non_speech / len(kinds)] * len(kinds)
            )
        self._weights = weights
        self.classes = len(self._sources) + (len(SPEEDS) - 1) * self._speakers * (config.speed > 0)

    def sample(self, per_speaker: int, rng: Generator) -> Batch:
        """A random batch. With `per_speaker` above 1, no two groups are from the same speaker."""
        distinct, groups = per_speaker > 1, self._config.batch // per_speaker
        size = min(groups, len(self._sources)) if distinct else groups
        sources = rng.choice(len(self._sources), size, replace=not distinct, p=self._weights)
        perturbed = (rng.random(size) < self._config.speed) & (sources < self._speakers)
        speeds = perturbed * rng.integers(1, len(SPEEDS), size)
        labels = np.where(perturbed, len(self._sources) + (speeds - 1) * self._speakers + sources, sources)
        return self.for_labels(labels.tolist(), per_speaker, rng)

    def for_labels(self, labels: Sequence[int], per_speaker: int, rng: Generator) -> Batch:
        """`per_speaker` crops for each class, from different recordings if the class has enough."""
        chosen, speeds = [], []
        for label in labels:
            speed_index, speaker = divmod(label - len(self._sources), self._speakers)
            utterances = self._sources[label if speed_index < 0 else speaker]
            chosen += [
                utterances[i]
                for i in rng.choice(len(utterances), per_speaker, replace=len(utterances) < per_speaker)
            ]
            speeds += [SPEEDS[max(0, speed_index + 1)]] * per_speaker
        waves = torch.empty(len(chosen), round(self._config.seconds * RATE))
        for speed in SPEEDS:
            if rows := [row for row, row_speed in enumerate(speeds) if row_speed == speed]:
                waves[rows] = random_crops([chosen[row].samples for row in rows], waves.shape[1], rng, speed)
        texts = [self.texts.get(utterance.text or "", NO_TEXT) for utterance in chosen]
        return Batch(waves, torch.tensor(labels), torch.tensor(texts))


def _shared_texts(utterances: Sequence[Utterance]) -> dict[str, int]:
    """A label for each text that several speakers say. A text that only one says would just identify them."""
    speaker_counts = Counter(
        text for text, _ in {(utterance.text, utterance.speaker) for utterance in utterances} if text
    )
    shared = sorted(text for text, count in speaker_counts.items() if count > 1)
    if len(shared) < 2:
        raise InputError(
            "learning the text needs two phrases or more that are each said by several speakers; "
            "give the recordings transcripts, or choose a recipe that ignores the text"
        )
    return {text: label for label, text in enumerate(shared)}


def _non_speech(corpus: Corpus, rng: Generator) -> list[Sequence[Samples]]:
    """The non-speech classes: the recordings' own pauses, simulated noise, and recorded noise if there is any."""
    recordings = [corpus.training[i].samples for i in rng.permutation(len(corpus.training))[:_MAX_PAUSES]]
    segments = [
        np.resize(utterance, (max(1, len(utterance) // _PAUSE_SAMPLES), _PAUSE_SAMPLES))
        for utterance in recordings
    ]
    pauses = [utterances[utterances.std(1).argmin()].copy() for utterances in segments]
    kinds = pauses, simulated_noises(RandomState(rng.integers(2**31))), corpus.noises
    return [kind for kind in kinds if len(kind)]
