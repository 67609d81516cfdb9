import numpy as np
import pytest
import torch

from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.fusion import Fusion
from voxseal_biometrics.training.recipe import Recipe


class NormalScorer:
    """Its score is normal about `mean` for the right speaker, who is a clip's first sample, and about 0 for others."""

    def __init__(self, mean, spread):
        self.merit, self.spread, self.random = mean, spread, np.random.default_rng(spread)

    def fit(self, corpus, run):
        pass

    def encode(self, samples):
        return samples[0]

    def enroll(self, encodings):
        return encodings[0]

    def score(self, templates, probes):
        return self.random.normal(self.merit * np.equal.outer(templates, probes), self.spread)


@pytest.mark.parametrize("phrases", [False, True])
def test_the_fused_score_is_the_known_log_likelihood_ratio_of_independent_normal_scores(phrases):
    members = [{"name": name} for name in "ab"]
    fusion = Fusion(Recipe(name="both", fuse=members, text_dependent=phrases))
    fusion.members = [NormalScorer(1, 1), NormalScorer(15, 10)]
    others = [Utterance(np.array([-1]), str(who), "no") for who in range(100)] if phrases else []
    spoken = [Utterance(np.array([who]), str(who), "yes") for who in range(100) for _ in range(10)]
    fusion.fit(Corpus([], others + spoken), RunConfig())
    # Each adds merit / spread^2 * (score - merit / 2).
    assert torch.allclose(fusion.weights, torch.tensor([1, 0.15, -0.5 - 1.125]).double(), rtol=0.15)
