from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from tests.biometrics.training.synthetic_speakers import FRAMES_PER_LETTER, WIDTH, corpus, extract, spoken
from voxseal_biometrics.training.classical.ctc import STRIDE
from voxseal_biometrics.training.classical.ivector import (
    DnnIVector,
    IVector,
    TotalVariability,
    newton_schulz_inverse,
)
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus
from voxseal_errors import InputError


@pytest.fixture(scope="module")
def extractors():
    torch.manual_seed(0)
    both = {
        "gmm": IVector(WIDTH, components=4, width=12),
        "dnn": DnnIVector(WIDTH, letters=5, channels=24, steps=60, width=12),
    }
    for extractor in both.values():
        extractor.eval().fit(corpus(), extract, RunConfig())
    return both


@pytest.mark.parametrize("aligner", ["gmm", "dnn"])
def test_an_unseen_speaker_is_nearest_to_themselves_saying_something_else(extractors, aligner):
    first, second = (
        torch.nn.functional.normalize(
            extractors[aligner](torch.stack([spoken(one, *said) for one in range(100, 106)]))
        )
        for said in (("abcdabcd", 1), ("dbacadbcbd", 2))
    )
    assert (first @ second.T).argmax(1).tolist() == list(range(6))


def test_the_training_recordings_come_out_centred_and_white(extractors):
    vectors = extractors["gmm"](
        extract(torch.tensor(np.array([one.samples for one in corpus().training])))
    ).detach()
    np.testing.assert_allclose(vectors.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(vectors.T.cov(), np.eye(12), atol=1e-3)


@pytest.mark.parametrize("aligner", ["gmm", "dnn"])
def test_the_gradient_predicts_what_a_nudge_to_the_frames_does(extractors, aligner):
    frames, nudge = spoken(100, "abcd")[None].requires_grad_(), 1e-2 * spoken(101, "dcba")[None] / 6
    (gradient,) = torch.autograd.grad(extractors[aligner](frames).sum(), frames)
    change = (extractors[aligner](frames + nudge) - extractors[aligner](frames - nudge)).sum() / 2
    assert (gradient * nudge).sum().item() == pytest.approx(change.item(), rel=0.05)


def test_the_networks_posteriors_name_the_letter_whoever_says_it(extractors):
    extractor, text = extractors["dnn"], "cadbdcabac"
    _, posteriors = extractor.align(torch.stack([spoken(speaker, text) for speaker in range(100, 110)]))
    truth = torch.tensor([ord(letter) for letter in text]).repeat_interleave(FRAMES_PER_LETTER // STRIDE)
    assert (extractor.speller.alphabet[posteriors.argmax(-1)] == truth).float().mean() > 0.7


def test_onnx_runtime_computes_the_same_at_other_lengths(extractors):
    extractor, frames = extractors["dnn"], spoken(100, "abcd" * 34)[None]
    program = torch.onnx.export(
        extractor,
        (frames[:, :200],),
        dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}],
        optimize=False,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for length in (48, 49, 1199):
        (served,) = session.run(None, {"frames": frames[:, :length].numpy()})
        np.testing.assert_allclose(served, extractor(frames[:, :length]).detach(), atol=1e-3)


def test_what_cannot_be_learned_is_refused_with_the_reason():
    with pytest.raises(InputError, match="width of at most 12"):
        IVector(WIDTH, components=2, width=13)
    with pytest.raises(InputError, match="more recordings"):
        IVector(WIDTH, width=12).fit(corpus(speakers=6), extract, RunConfig())
    untranscribed = Corpus([replace(one, text=None) for one in corpus(speakers=3).training])
    with pytest.raises(InputError, match="transcripts"):
        DnnIVector(WIDTH, width=2).fit(untranscribed, extract, RunConfig())


COMPONENTS, INPUTS, RANK = 4, 3, 2


def planted(recordings):
    torch.manual_seed(0)
    loadings, hidden = torch.randn(COMPONENTS, INPUTS, RANK), torch.randn(recordings, RANK)
    counts = torch.randint(1, 6, (recordings, COMPONENTS, 1)).float()
    shifts = torch.einsum("cdr,nr->ncd", loadings, hidden)
    return loadings.flatten(0, 1), counts[..., 0], counts * shifts + counts.sqrt() * torch.randn_like(shifts)


def test_em_recovers_a_planted_covariance_in_direction_and_size():
    loadings, counts, first_order = planted(3000)
    model = TotalVariability(COMPONENTS, INPUTS, RANK)
    model.fit(counts, first_order, iterations=6, seed=0)
    found, truth = model.loadings.flatten(0, 1), loadings @ loadings.T
    assert (found @ found.T - truth).norm() < 0.06 * truth.norm()


def test_an_ivector_is_the_gaussian_conditional_mean_given_each_components_average():
    loadings, counts, first_order = planted(1)
    model = TotalVariability(COMPONENTS, INPUTS, RANK)
    model.loadings[:] = loadings.reshape(COMPONENTS, INPUTS, RANK)
    frames = counts[0].repeat_interleave(INPUTS)
    covariance = loadings @ loadings.T + torch.diag(1 / frames)
    expected = loadings.T @ torch.linalg.solve(covariance, first_order.flatten() / frames)
    np.testing.assert_allclose(model(counts, first_order)[0], expected, atol=1e-4)


def test_an_unused_component_gets_zero_loadings():
    _, counts, first_order = planted(50)
    counts[:, 0], first_order[:, 0] = 0, 0
    model = TotalVariability(COMPONENTS, INPUTS, RANK)
    assert model.fit(counts, first_order, iterations=2, seed=0).isfinite().all()
    assert not model.loadings[0].any()


def test_the_iterated_inverse_is_exact_from_no_frames_to_every_frame_in_one_component():
    torch.manual_seed(0)
    loadings = 0.15 * torch.randn(40, 100, dtype=torch.float64)
    precisions = torch.eye(100) + torch.tensor([0, 1, 50, 1200])[:, None, None] * (loadings.T @ loadings)
    np.testing.assert_allclose(newton_schulz_inverse(precisions.float()), precisions.inverse(), atol=5e-4)
