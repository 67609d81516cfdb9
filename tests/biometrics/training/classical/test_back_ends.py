import numpy as np
import pytest
import torch
from safetensors.torch import load

from tests.biometrics.training.synthetic_speakers import WIDTH, spoken
from voxseal_biometrics.training.classical import METHODS
from voxseal_biometrics.training.classical.frames import SegmentMeanStd
from voxseal_biometrics.training.components import BackEnd, RunConfig
from voxseal_biometrics.training.serialisation import state_bytes
from voxseal_errors import InputError

BACK_ENDS = [name for name, method in METHODS.items() if issubclass(method, BackEnd)]
OF_FRAMES = ["vq", "dtw", "hmm", "gmm", "gmm-ubm"]
SMALL = {
    "vq": {"codewords": 4},
    "gmm": {"components": 4},
    "gmm-ubm": {"components": 4},
    "forest": {"trees": 8},
}
STRANGERS = (101, 102, 103)


def built(name, inputs=WIDTH):
    return METHODS[name](inputs, **SMALL.get(name, {}))


def trained(name, encodings):
    model = built(name, encodings[0].shape[-1])
    model.fit(encodings, [str(index) for index in range(len(encodings))], RunConfig())
    return model


@pytest.mark.parametrize("name", BACK_ENDS)
def test_unseen_speakers_are_told_apart_and_score_the_same_after_loading_and_in_any_batch(name):
    def encoded(speaker, take=0):
        frames = spoken(speaker, "abcd", take)
        return frames if name in OF_FRAMES else frames.reshape(4, -1, WIDTH).transpose(0, 1).flatten(1)

    def scores(model, claimed, probes):
        templates = [model.enroll([encoded(speaker, take) for take in (1, 2)]) for speaker in claimed]
        return model.score(templates, [encoded(speaker) for speaker in probes])

    model = trained(name, [encoded(speaker) for speaker in range(20)])
    together = scores(model, STRANGERS, STRANGERS)
    assert together.diagonal().min() > together[~np.eye(3, dtype=bool)].max()

    stored = built(name, encoded(0).shape[-1])
    stored.load_state_dict(load(state_bytes(model)))
    assert scores(stored, STRANGERS[1:2], STRANGERS[2:]).item() == pytest.approx(together[1, 2], abs=1e-4)


@pytest.mark.parametrize("name", OF_FRAMES)
def test_a_frame_model_enrolls_from_three_frames_and_refuses_vectors(name):
    model, brief = trained(name, [spoken(speaker, "abcd") for speaker in range(3)]), spoken(7, "a")[:3]
    own, other = model.score([model.enroll([brief])], [brief, spoken(8, "b")[:1]])[0]
    assert np.isfinite([own, other]).all() and own > other
    with pytest.raises(InputError, match='encoder = "frames"'):
        trained(name, list(brief))


@pytest.mark.parametrize(
    ("name", "option"),
    [("vq", "codewords"), ("gmm-ubm", "relevance"), ("svm", "background"), ("ivector", "width")],
)
def test_an_option_out_of_range_is_named(name, option):
    with pytest.raises(InputError, match=f"`{option}` is 0"):
        METHODS[name](WIDTH, **{option: 0})


def test_a_codebook_finds_planted_clusters_and_scores_the_log_ratio_of_distortions():
    model = METHODS["vq"](1, codewords=2)
    model.background[:] = torch.tensor([[0.0], [20]])
    codebook = model.enroll([torch.tensor([[2.0], [4], [9], [11]])])
    assert sorted(codebook[:, 0].tolist()) == [3, 10]
    assert model.score([codebook], [torch.tensor([[2.0], [12]])]).item() == pytest.approx(np.log(68 / 5))


def test_the_svm_finds_the_widest_margin():
    model = trained("svm", list(torch.tensor([[1.0, 1], [1, -1], [-4, 0]])))
    plane = model.enroll(list(torch.tensor([[5.0, 0], [9, 3]])))
    scores = model.score([plane], list(torch.tensor([[5.0, 7], [3, -2], [1, 0]])))
    np.testing.assert_allclose(scores, [[1, 0, -1]], atol=1e-2)


@pytest.mark.parametrize("name", ["knn", "tree", "forest", "mlp"])
def test_a_nonlinear_classifier_learns_exclusive_or(name):
    corners = torch.tensor([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    clouds = corners[:, None] + 0.1 * torch.randn(4, 40, 2, generator=torch.Generator().manual_seed(0))
    model = trained(name, list(clouds[2:]))
    scores = model.score([model.enroll(list(clouds[:2]))], list(corners))
    assert (scores > 0.5).tolist() == [[True, True, False, False]]


def test_naive_bayes_scores_the_log_odds_of_two_gaussians():
    model = trained("naive-bayes", list(torch.tensor([[-1.0], [1]])))
    scores = model.score([model.enroll(list(torch.tensor([[3.0], [5]])))], list(torch.tensor([[2.0], [4]])))
    np.testing.assert_allclose(scores, [[0, 4**2 / (2 * (1 + 0.3 * 5))]], atol=1e-5)


def test_more_neighbours_than_examples_are_refused():
    with pytest.raises(InputError, match="more neighbours"):
        trained("knn", list(torch.eye(3))).enroll([torch.ones(3)])


def test_segments_are_the_means_and_deviations_of_overlapping_runs_or_of_all_that_there_is():
    encoder, frames = SegmentMeanStd(1, length=2, hop=1), torch.tensor([[[0.0], [2], [8]]])
    assert encoder(frames).tolist() == [[[1, 1], [5, 3]]]
    assert encoder(frames[:, 2:]).tolist() == [[[8, 0]]]
