"""The recordings that a back end learns from."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from numpy.random import RandomState

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.calibration.conditions import PROBES
from voxseal_biometrics.speech import Speech
from voxseal_biometrics.training.corpus import Utterance
from voxseal_biometrics.training.recipe import Recipe

_BACK_END_SECONDS = 3
"""About as long as a probe, so that a back end learns how much probes vary."""
_CLIPS_A_SPEAKER = 8
_DEGRADED = ("phone", "noisy room", "other microphone", "noisy phone")


def middle(samples: Samples) -> Samples:
    start = max(0, (len(samples) - _BACK_END_SECONDS * RATE) // 2)
    return samples[start : start + _BACK_END_SECONDS * RATE]


def with_copies(samples: Samples, copies: int, random: RandomState) -> list[Samples]:
    degraded = (PROBES[name](samples, random) for name in random.permutation(_DEGRADED)[:copies])
    return [samples, *(Speech.of(copy, 0).samples for copy in degraded)]


def choose(utterances: Sequence[Utterance], recipe: Recipe, most: int) -> list[Utterance]:
    """A few clips each of as many speakers as there is room for, and then their other clips."""
    if recipe.text_dependent:
        said = Counter(utterance.text for utterance in utterances)
        phrases = [each for each in utterances if each.text and said[each.text] >= _CLIPS_A_SPEAKER]
        utterances = phrases or utterances
    speakers = defaultdict(list)
    for utterance in utterances:
        speakers[utterance.speaker].append(utterance)
    random = torch.Generator().manual_seed(0)
    turns = [
        (place // _CLIPS_A_SPEAKER, turn, own[index])
        for own, turn in zip(
            speakers.values(), torch.randperm(len(speakers), generator=random).tolist(), strict=True
        )
        for place, index in enumerate(torch.randperm(len(own), generator=random).tolist())
    ]
    return [utterance for *_, utterance in sorted(turns, key=lambda turn: turn[:2])[:most]]
