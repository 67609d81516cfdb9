import numpy as np
import pytest
from scipy.stats import zscore

from tests.biometrics.training.signals import noise, stage, through, tone
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance

FRAMES = noise().reshape(-1, 40)[:, :3] * [1, 5, 20] + [3, -2, 40]


@pytest.mark.parametrize("level", [1e-4, 0.9])
def test_energy_normalisation_gives_any_tone_one_amplitude(level):
    expected = tone(200, level=0.1 * np.sqrt(2))
    assert through("energy-normalisation", tone(200, level=level)) == pytest.approx(expected, abs=1e-5)


def test_cepstral_normalisation_removes_the_mean_and_if_asked_the_variance():
    assert through("cepstral-normalisation", FRAMES) == pytest.approx(FRAMES - FRAMES.mean(0), abs=1e-4)
    assert through("cepstral-normalisation", FRAMES, variance=True) == pytest.approx(zscore(FRAMES), abs=1e-4)


@pytest.mark.parametrize("now", [0, 4, 100, 199])
def test_a_sliding_normalisation_sees_only_its_span(now):
    near = FRAMES[max(0, now - 10) : now + 11]
    away = FRAMES[now] - near.mean(0)
    assert through("cepstral-normalisation", FRAMES, span=10)[now] == pytest.approx(away, abs=1e-4)
    scaled = through("cepstral-normalisation", FRAMES, span=10, variance=True)
    assert scaled[now] == pytest.approx(away / near.std(0), abs=1e-4)


def test_standardisation_learns_from_all_clips_and_so_keeps_each_ones_mean():
    clips = [np.full(100, value, np.float32) for value in (1, 5)]
    scale = stage("standardisation")
    scale.fit(Corpus([Utterance(clip, "a") for clip in clips]), lambda clips: clips[..., None], RunConfig())
    assert [through(scale, clip).mean() for clip in clips] == pytest.approx([-1, 1])
