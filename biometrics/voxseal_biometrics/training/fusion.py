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
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.recipe import Recipe
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.system import Recogniser, System
from voxseal_errors import InputError

_SPEAKERS, _CLIPS, _ENROLLED = 100, 10, 3


class Fusion(Recogniser):
    weights: Tensor
    """One for each member, then a constant, so that the sum is a log-likelihood ratio."""

    def __init__(self, recipe: Recipe, seed: int = 0) -> None:
        super().__init__(recipe)
        self.members = [System(member, seed) for member in recipe.fuse]
        self.systems = nn.ModuleList(self.members)
        self.register_buffer("weights", torch.ones(len(self.members) + 1, dtype=torch.float64))

    @property
    def unservable(self) -> str:
        return "it adds the scores of several systems, and a pack holds one"

    def fit(self, corpus: Corpus, run: Run) -> None:
        """The weights come from the validation speakers, since each member flatters those it learned from."""
        speakers, spoken = defaultdict(list), corpus.validation
        for utterance in commonest_phrase(spoken) if self.recipe.text_dependent else spoken:
            speakers[utterance.speaker].append(utterance.samples)
        clips = [own[:_CLIPS] for own in speakers.values() if len(own) > 1][:_SPEAKERS]
        if len(clips) < 2:
            raise InputError("a fusion needs two validation speakers with two clips each; add speakers")
        for number, member in enumerate(self.members, 1):
            member.fit(corpus, replace(run, folder=run.folder / f"member-{number}" if run.folder else None))

        encoded = [([self.encode(clip) for clip in own], min(_ENROLLED, len(own) - 1)) for own in clips]
        templates = [self.enroll(own[:count]) for own, count in encoded]
        probes = [probe for own, count in encoded for probe in own[count:]]
        talkers = np.repeat(np.arange(len(clips)), [len(own) - count for own, count in encoded])
        scores = self._each(templates, probes).reshape(-1, len(self.members))
        spread = scores.std(0).clip(min=1e-12)
        genuine = (np.arange(len(clips))[:, None] == talkers).ravel()
        fitted = LogisticRegression(class_weight="balanced").fit((scores - scores.mean(0)) / spread, genuine)
        weights = fitted.coef_[0] / spread
        self.weights.copy_(torch.tensor([*weights, fitted.intercept_[0] - weights @ scores.mean(0)]))

    def encode(self, samples: Samples) -> list[Tensor]:
        return [member.encode(samples) for member in self.members]

    def enroll(self, encodings: Sequence[list[Tensor]]) -> list[Any]:
        return [member.enroll([own[index] for own in encodings]) for index, member in enumerate(self.members)]

    def score(self, templates: Sequence[list[Any]], probes: Sequence[list[Tensor]]) -> Scores:
        return np.asarray(self._each(templates, probes) @ self.weights[:-1].numpy() + float(self.weights[-1]))

    def _each(self, templates: Sequence[list[Any]], probes: Sequence[list[Tensor]]) -> Scores:
        """(templates, probes, members)"""
        each = [
            member.score([own[index] for own in templates], [own[index] for own in probes])
            for index, member in enumerate(self.members)
        ]
        return np.stack(each, axis=-1)


def assemble(recipe: Recipe, seed: int = 0) -> Recogniser:
    return Fusion(recipe, seed) if recipe.fuse else System(recipe, seed)
