import numpy as np
import pytest
import torch

from tests.biometrics.training.signals import noise, stage, through
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_errors import InputError


def clip(speaker, seed):
    """Only whether neighbouring frames agree in sign tells the two speakers apart."""
    signs = {"steady": 1, "alternating": -1}[speaker] ** np.arange(200) * (-1) ** seed
    return (5 + signs + noise(seed=seed)[:200]).astype(np.float32)


def fitted(speakers, steps):
    torch.manual_seed(0)
    bottleneck = stage("bottleneck", width=1, hidden=16, span=1, steps=steps, rate=0.03)
    corpus = Corpus([Utterance(clip(speaker, seed), speaker) for speaker in speakers for seed in range(4)])
    bottleneck.fit(corpus, lambda clips: clips[..., None], RunConfig())
    return bottleneck


@pytest.mark.parametrize(("steps", "separates"), [(0, False), (60, True)])
def test_a_trained_bottleneck_of_one_unit_separates_two_speakers(steps, separates):
    speakers = "steady", "alternating"
    bottleneck = fitted(speakers, steps)
    one, other = ([through(bottleneck, clip(who, seed))[1:-1] for seed in (8, 9)] for who in speakers)
    assert (np.max(one) < np.min(other) or np.max(other) < np.min(one)) == separates


def test_a_bottleneck_needs_two_speakers():
    with pytest.raises(InputError, match="two or more"):
        fitted(["steady"], 1)


MEANS = np.array([[0.0, 0], [8, 0], [0, 8]])
DEVIATIONS = np.array([[1, 0.5], [0.7, 1], [0.5, 0.8]])
CHANNEL, OFFSET = np.array([[1.1, 0.1], [-0.15, 0.9]]), np.array([0.5, -0.4])


def drawn(frames, seed):
    rng = np.random.default_rng(seed)
    classes = np.arange(frames) % 3
    return rng.normal(MEANS[classes], DEVIATIONS[classes])


def knowing_the_truth(**options):
    fmllr = stage("fmllr", 2, components=3, **options)
    fmllr.background.means.copy_(torch.tensor(MEANS))
    fmllr.background.variances.copy_(torch.tensor(DEVIATIONS**2))
    return fmllr


def test_fmllr_undoes_a_known_affine_distortion():
    clean = drawn(9000, 1)
    assert np.abs(through(knowing_the_truth(prior=1), clean @ CHANNEL.T + OFFSET) - clean).max() < 0.1


def test_fmllrs_prior_alone_changes_nothing():
    assert np.allclose(knowing_the_truth().estimate(torch.zeros(0, 2)), np.eye(2, 3), atol=1e-6)


def test_with_one_fitted_gaussian_a_clip_takes_the_backgrounds_mean_and_covariance():
    background = drawn(390, 2).astype(np.float32)
    fmllr = stage("fmllr", 2, components=1, prior=1, sweeps=20)
    fmllr.fit(
        Corpus([Utterance(background.ravel(), "a")]), lambda clips: clips.reshape(1, -1, 2), RunConfig()
    )
    adapted = through(fmllr, drawn(3000, 3) @ CHANNEL.T * 2 + OFFSET)
    assert adapted.mean(0) == pytest.approx(background.mean(0), abs=0.01)
    assert np.cov(adapted.T) == pytest.approx(np.diag(background.var(0)), abs=0.25)
