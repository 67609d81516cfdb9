"""Draws batches of equally long excerpts, grouped by speaker."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator, RandomState
from torch import Tensor

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.learning.augmentation import SPEEDS, excerpts, simulated_noises
from voxseal_biometrics.training.learning.plan import Plan
from voxseal_errors import InputError

NO_TEXT = -100
"""The label that torch's cross-entropy passes over."""
_TEXT_SHARE = 0.25
_PAUSE = RATE // 10
_MOST_PAUSES = 1000


@dataclass(frozen=True, repr=False)
class Batch:
    waves: Tensor
    """(groups x members, samples)."""
    labels: Tensor
    """(groups). At another speed a speaker sounds like somebody else, and is another class."""
    texts: Tensor
    """(groups x members)."""


class Batches:
    def __init__(self, corpus: Corpus, plan: Plan, random: Generator) -> None:
        spoken: dict[str, list[Utterance]] = defaultdict(list)
        for utterance in corpus.training:
            spoken[utterance.speaker].append(utterance)
        if len(spoken) < 2:
            raise InputError("a network learns to tell speakers apart; give it speech of at least two")
        self._plan, self._speakers = plan, len(spoken)
        self._sources = list(spoken.values())
        self.texts = _shared_texts(corpus.training) if plan.text else {}
        # Between drawing by speaker, which wears out a single clip, and by the second, which favours the talkative.
        shares = np.sqrt([sum(len(one.samples) for one in own) for own in self._sources])
        shares /= shares.sum()
        if self.texts:
            known = np.array([np.mean([one.text in self.texts for one in own]) for own in self._sources])
            shares = (1 - _TEXT_SHARE) * shares + _TEXT_SHARE * known / known.sum()
        if plan.non_speech:
            kinds = _non_speech(corpus, random)
            self._sources += [[Utterance(samples, "") for samples in kind] for kind in kinds]
            shares = np.append((1 - plan.non_speech) * shares, [plan.non_speech / len(kinds)] * len(kinds))
        self._shares = shares
        self.classes = len(self._sources) + (len(SPEEDS) - 1) * self._speakers * (plan.speed > 0)

    def draw(self, members: int, random: Generator) -> Batch:
        apart, groups = members > 1, self._plan.batch // members
        size = min(groups, len(self._sources)) if apart else groups
        sources = random.choice(len(self._sources), size, replace=not apart, p=self._shares)
        changed = (random.random(size) < self._plan.speed) & (sources < self._speakers)
        speeds = changed * random.integers(1, len(SPEEDS), size)
        labels = np.where(changed, len(self._sources) + (speeds - 1) * self._speakers + sources, sources)
        return self.of(labels.tolist(), members, random)

    def of(self, labels: Sequence[int], members: int, random: Generator) -> Batch:
        """`members` excerpts of each of these classes, from different recordings as far as there are any."""
        chosen, speeds = [], []
        for label in labels:
            beyond, speaker = divmod(label - len(self._sources), self._speakers)
            own = self._sources[label if beyond < 0 else speaker]
            chosen += [own[i] for i in random.choice(len(own), members, replace=len(own) < members)]
            speeds += [SPEEDS[max(0, beyond + 1)]] * members
        waves = torch.empty(len(chosen), round(self._plan.seconds * RATE))
        for speed in SPEEDS:
            if rows := [row for row, own_speed in enumerate(speeds) if own_speed == speed]:
                waves[rows] = excerpts([chosen[row].samples for row in rows], waves.shape[1], random, speed)
        texts = [self.texts.get(one.text or "", NO_TEXT) for one in chosen]
        return Batch(waves, torch.tensor(labels), torch.tensor(texts))


def _shared_texts(utterances: Sequence[Utterance]) -> dict[str, int]:
    """A text that only one person says would be another name for that person."""
    sayers = Counter(text for text, _ in {(one.text, one.speaker) for one in utterances} if text)
    shared = sorted(text for text, count in sayers.items() if count > 1)
    if len(shared) < 2:
        raise InputError(
            "learning the text needs two phrases or more that are each said by several speakers; "
            "give the recordings transcripts, or choose a recipe that ignores the text"
        )
    return {text: label for label, text in enumerate(shared)}


def _non_speech(corpus: Corpus, random: Generator) -> list[Sequence[Samples]]:
    """The recordings' own pauses, simulated noise, and recorded noise if there is any."""
    some = [corpus.training[i].samples for i in random.permutation(len(corpus.training))[:_MOST_PAUSES]]
    stretches = [np.resize(one, (max(1, len(one) // _PAUSE), _PAUSE)) for one in some]
    pauses = [own[own.std(1).argmin()].copy() for own in stretches]
    kinds = pauses, simulated_noises(RandomState(random.integers(2**31))), corpus.noises
    return [kind for kind in kinds if len(kind)]
