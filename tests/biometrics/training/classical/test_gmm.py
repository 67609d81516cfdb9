import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import norm

from voxseal_biometrics.training.classical.gmm import DiagonalGmm, Gmm, GmmUbm, Supervector
from voxseal_biometrics.training.components import RunConfig
from voxseal_errors import InputError

WEIGHTS, MEANS, DEVIATIONS = [0.25, 0.75], [[996, -0.02], [1002, 0.02]], [[1, 0.01], [1.5, 0.02]]


def planted(mixture):
    mixture.weights[:], mixture.means[:] = torch.tensor(WEIGHTS), torch.tensor(MEANS)
    mixture.variances[:] = torch.tensor(DEVIATIONS) ** 2
    return mixture


def drawn(count=800):
    rng = np.random.default_rng(0)
    classes = rng.choice(2, count, p=WEIGHTS)
    return torch.tensor(rng.normal(np.array(MEANS)[classes], np.array(DEVIATIONS)[classes])).float(), classes


def test_em_recovers_a_planted_mixture_whatever_the_units():
    mixture = DiagonalGmm(2, 2)
    mixture.fit(drawn()[0])
    order = mixture.weights.argsort()
    np.testing.assert_allclose(mixture.weights[order], WEIGHTS, atol=0.04)
    np.testing.assert_allclose((mixture.means[order].numpy() - MEANS) / DEVIATIONS, 0, atol=0.2)
    np.testing.assert_allclose(mixture.variances[order].sqrt(), DEVIATIONS, rtol=0.15)


def test_given_posteriors_define_their_classes_and_an_empty_class_stays_usable():
    (frames, classes), mixture = drawn(), DiagonalGmm(2, 3)
    mixture.fit_aligned(frames, torch.eye(3)[classes])
    np.testing.assert_allclose((mixture.means[:2].numpy() - MEANS) / DEVIATIONS, 0, atol=0.2)
    np.testing.assert_allclose(mixture.variances[:2].sqrt(), DEVIATIONS, rtol=0.15)
    assert mixture(frames).isfinite().all()


def test_the_density_is_scipys_even_far_from_zero():
    frames = drawn(50)[0]
    expected = logsumexp(norm.logpdf(frames[:, None], MEANS, DEVIATIONS).sum(-1), b=WEIGHTS, axis=1)
    np.testing.assert_allclose(planted(DiagonalGmm(2, 2)).log_likelihoods(frames), expected, atol=1e-4)


def test_digital_silence_collapses_no_gaussian():
    mixture = DiagonalGmm(2, 3)
    mixture.fit(torch.cat([torch.zeros(200, 2), torch.linspace(-3, 3, 200)[:, None] * torch.tensor([1, 0])]))
    assert mixture.log_likelihoods(torch.zeros(1, 2)) < 5


def test_too_few_frames_are_refused():
    with pytest.raises(InputError, match="too few for 8 Gaussians"):
        DiagonalGmm(2, 8).fit(torch.ones(7, 2))


def test_as_many_frames_as_the_relevance_move_their_mean_halfway_and_no_other():
    model = GmmUbm(2, components=2, relevance=16)
    planted(model.background)
    speaker = model.enroll([torch.tensor([[1006, 0.04]]).repeat(16, 1)])
    np.testing.assert_allclose(speaker.means, [MEANS[0], [1004, 0.03]], rtol=1e-5)
    np.testing.assert_allclose(model.background.means, MEANS)


def test_a_speakers_own_frames_score_the_divergence_from_the_background():
    model, noise = (
        Gmm(1, components=1),
        torch.tensor(norm.ppf(np.linspace(0.001, 0.999, 400))).float()[:, None],
    )
    model.fit([noise], ["others"], RunConfig())
    assert model.score([model.enroll([noise + 2])], [noise + 2]).item() == pytest.approx(2**2 / 2, abs=0.05)


def test_half_a_supervectors_squared_length_is_the_weighted_divergence_of_the_adapted_gaussians():
    encoder, model = Supervector(2, components=2, relevance=4), GmmUbm(2, components=2, relevance=4)
    background, frames = planted(encoder.background), drawn(30)[0] + torch.tensor([1, 0.01])
    planted(model.background)
    before, after = (
        torch.distributions.Normal(one.means, one.variances.sqrt())
        for one in (background, model.enroll([frames]))
    )
    expected = background.weights @ torch.distributions.kl_divergence(after, before).sum(1)
    assert float(encoder(frames[None]).square().sum() / 2) == pytest.approx(float(expected), rel=1e-3)
