from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from tests.biometrics.training.synthetic_speakers import FRAMES_A_LETTER, WIDTH, corpus, hear, spoken
from voxseal_biometrics.training.classical.dnn_ivector import DnnIVector
from voxseal_biometrics.training.classical.ivector import IVector
from voxseal_biometrics.training.classical.letters import STRIDE
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError


@pytest.fixture(scope="module")
def extractors():
    torch.manual_seed(0)
    both = {
        "gmm": IVector(WIDTH, components=4, width=12),
        "dnn": DnnIVector(WIDTH, letters=5, channels=24, steps=60, width=12),
    }
    for extractor in both.values():
        extractor.eval().fit(corpus(), hear, Run())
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
        hear(torch.tensor(np.array([one.samples for one in corpus().training])))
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
    truth = torch.tensor([ord(letter) for letter in text]).repeat_interleave(FRAMES_A_LETTER // STRIDE)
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
        IVector(WIDTH, width=12).fit(corpus(speakers=6), hear, Run())
    untranscribed = Corpus([replace(one, text=None) for one in corpus(speakers=3).training])
    with pytest.raises(InputError, match="transcripts"):
        DnnIVector(WIDTH, width=2).fit(untranscribed, hear, Run())
