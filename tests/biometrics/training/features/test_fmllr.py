import numpy as np
import pytest
import torch

from tests.biometrics.training.signals import stage, through
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.run import Run

MEANS = np.array([[0.0, 0], [8, 0], [0, 8]])
DEVIATIONS = np.array([[1, 0.5], [0.7, 1], [0.5, 0.8]])
CHANNEL, OFFSET = np.array([[1.1, 0.1], [-0.15, 0.9]]), np.array([0.5, -0.4])


def drawn(frames, seed):
    random = np.random.default_rng(seed)
    classes = np.arange(frames) % 3
    return random.normal(MEANS[classes], DEVIATIONS[classes])


def knowing_the_truth(**options):
    fmllr = stage("fmllr", 2, components=3, **options)
    fmllr.background.means.copy_(torch.tensor(MEANS))
    fmllr.background.variances.copy_(torch.tensor(DEVIATIONS**2))
    return fmllr


def test_a_known_affine_distortion_is_undone():
    clean = drawn(9000, 1)
    assert np.abs(through(knowing_the_truth(prior=1), clean @ CHANNEL.T + OFFSET) - clean).max() < 0.1


def test_the_prior_alone_changes_nothing():
    assert np.allclose(knowing_the_truth().estimate(torch.zeros(0, 2)), np.eye(2, 3), atol=1e-6)


def test_with_one_fitted_gaussian_a_clip_takes_the_backgrounds_mean_and_covariance():
    background = drawn(390, 2).astype(np.float32)
    fmllr = stage("fmllr", 2, components=1, prior=1, sweeps=20)
    fmllr.fit(Corpus([Utterance(background.ravel(), "a")]), lambda clips: clips.reshape(1, -1, 2), Run())
    adapted = through(fmllr, drawn(3000, 3) @ CHANNEL.T * 2 + OFFSET)
    assert adapted.mean(0) == pytest.approx(background.mean(0), abs=0.01)
    assert np.cov(adapted.T) == pytest.approx(np.diag(background.var(0)), abs=0.25)
