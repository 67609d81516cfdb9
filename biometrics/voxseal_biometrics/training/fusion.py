"""Score fusion: a weighted sum of several systems' scores, the weights by logistic regression."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.evaluation.protocol import commonest_phrase
from voxseal_biometrics.training.components import RunConfig, Scores
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.recipe import Recipe
from voxseal_biometrics.training.system import Recogniser, System
from voxseal_errors import InputError

_MAX_SPEAKERS, _MAX_CLIPS, _ENROLLMENT_CLIPS = 100, 10, 3


class Fusion(Recogniser):
    weights: Tensor
    """One for each member, then a bias, so that the sum is a log-likelihood ratio."""

    def __init__(self, recipe: Recipe, seed: int = 0) -> None:
        super().__init__(recipe)
        self.members = [System(member, seed) for member in recipe.fuse]
        self.systems = nn.ModuleList(self.members)
        self.register_buffer("weights", torch.ones(len(self.members) + 1, dtype=torch.float64))

    @property
    def unservable(self) -> str:
        return "it adds the scores of several systems, and a pack holds one"

    def fit(self, corpus: Corpus, run: RunConfig) -> None:
        """The weights are fitted on the validation speakers, since members score their training speakers too well."""
        speakers, utterances = defaultdict(list), corpus.validation
        for utterance in commonest_phrase(utterances) if self.recipe.text_dependent else utterances:
            speakers[utterance.speaker].append(utterance.samples)
        clips = [group[:_MAX_CLIPS] for group in speakers.values() if len(group) > 1][:_MAX_SPEAKERS]
        if len(clips) < 2:
            raise InputError("a fusion needs two validation speakers with two clips each; add speakers")
        for number, member in enumerate(self.members, 1):
            member.fit(corpus, replace(run, folder=run.folder / f"member-{number}" if run.folder else None))

        encoded = [
            ([self.encode(clip) for clip in group], min(_ENROLLMENT_CLIPS, len(group) - 1)) for group in clips
        ]
        templates = [self.enroll(group[:count]) for group, count in encoded]
        probes = [probe for group, count in encoded for probe in group[count:]]
        probe_speakers = np.repeat(np.arange(len(clips)), [len(group) - count for group, count in encoded])
        scores = self._member_scores(templates, probes).reshape(-1, len(self.members))
        std = scores.std(0).clip(min=1e-12)
        genuine = (np.arange(len(clips))[:, None] == probe_speakers).ravel()
        fitted = LogisticRegression(class_weight="balanced").fit((scores - scores.mean(0)) / std, genuine)
        weights = fitted.coef_[0] / std
        self.weights.copy_(torch.tensor([*weights, fitted.intercept_[0] - weights @ scores.mean(0)]))

    def encode(self, samples: Samples) -> list[Tensor]:
        return [member.encode(samples) for member in self.members]

    def enroll(self, encodings: Sequence[list[Tensor]]) -> list[Any]:
        return [
            member.enroll([group[index] for group in encodings]) for index, member in enumerate(self.members)
        ]

    def score(self, templates: Sequence[list[Any]], probes: Sequence[list[Tensor]]) -> Scores:
        weights, bias = self.weights[:-1].numpy(), float(self.weights[-1])
        return np.asarray(self._member_scores(templates, probes) @ weights + bias)

    def _member_scores(self, templates: Sequence[list[Any]], probes: Sequence[list[Tensor]]) -> Scores:
        """Every member's scores, (templates, probes, members)."""
        scores = [
            member.score([group[index] for group in templates], [group[index] for group in probes])
            for index, member in enumerate(self.members)
        ]
        return np.stack(scores, axis=-1)


def build_system(recipe: Recipe, seed: int = 0) -> Recogniser:
    """The untrained system, or fusion of systems, that a recipe describes."""
    return Fusion(recipe, seed) if recipe.fuse else System(recipe, seed)
