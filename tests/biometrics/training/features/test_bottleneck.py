import numpy as np
import pytest
import torch

from tests.biometrics.training.signals import noise, stage, through
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError


def clip(speaker, seed):
    """Only whether neighbouring frames agree in sign tells the two speakers apart."""
    signs = {"steady": 1, "alternating": -1}[speaker] ** np.arange(200) * (-1) ** seed
    return (5 + signs + noise(seed=seed)[:200]).astype(np.float32)


def fitted(speakers, steps):
    torch.manual_seed(0)
    bottleneck = stage("bottleneck", width=1, hidden=16, span=1, steps=steps, rate=0.03)
    corpus = Corpus([Utterance(clip(speaker, seed), speaker) for speaker in speakers for seed in range(4)])
    bottleneck.fit(corpus, lambda clips: clips[..., None], Run())
    return bottleneck


@pytest.mark.parametrize(("steps", "separates"), [(0, False), (60, True)])
def test_training_squeezes_what_tells_speakers_apart_into_one_number(steps, separates):
    speakers = "steady", "alternating"
    bottleneck = fitted(speakers, steps)
    one, other = ([through(bottleneck, clip(who, seed))[1:-1] for seed in (8, 9)] for who in speakers)
    assert (np.max(one) < np.min(other) or np.max(other) < np.min(one)) == separates


def test_one_speaker_is_refused():
    with pytest.raises(InputError, match="two or more"):
        fitted(["steady"], 1)
