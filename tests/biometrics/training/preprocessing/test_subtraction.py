import numpy as np
import pytest

from tests.biometrics.training.signals import decibels, noise, talk, through, tone


@pytest.mark.parametrize("length", [100, 4096, 5001])
def test_subtracting_nothing_gives_the_waveform_back(length):
    samples = noise()[:length]
    assert np.allclose(through("spectral-subtraction", samples, strength=0), samples, atol=1e-6)


def test_a_steady_tones_power_is_subtracted_down_to_the_floor():
    steady = tone(1000, 1)
    halved = through("spectral-subtraction", steady, strength=0.5)
    floored = through("spectral-subtraction", steady, floor=0.04)
    assert np.allclose(halved[1000:-1000], np.sqrt(0.5) * steady[1000:-1000], atol=1e-4)
    assert np.allclose(floored[1000:-1000], 0.2 * steady[1000:-1000], atol=1e-4)


def test_speech_in_white_noise_comes_out_cleaner(speech):
    clean = talk(speech)
    noisy = clean + noise(2, level=clean.std())
    assert decibels(through("spectral-subtraction", noisy), clean) > decibels(noisy, clean) + 5
