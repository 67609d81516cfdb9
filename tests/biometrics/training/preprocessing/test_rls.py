import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.biometrics.training.signals import decibels, noise, talk, through, tone
from voxseal_biometrics.training.preprocessing.rls import RIDGE


@pytest.mark.parametrize(("forgetting", "delay"), [(1, 1), (0.99, 3)])
def test_each_guess_is_that_of_weighted_least_squares_on_all_before_it(forgetting, delay):
    samples = (tone(700) + noise())[:300]
    pasts = sliding_window_view(np.pad(samples, (3 + delay, 0)), 4)[:300]
    weighted = pasts[:-1].T * forgetting ** np.arange(298, -1, -1)
    ridge = RIDGE * np.mean(samples**2) * forgetting**299 * np.eye(4)
    weights = np.linalg.solve(weighted @ pasts[:-1] + ridge, weighted @ samples[:-1])
    guesses = through("rls-filter", samples, order=4, delay=delay, forgetting=forgetting)
    assert guesses[-1] == pytest.approx(weights @ pasts[-1], rel=1e-5)


def test_a_tone_is_lifted_out_of_white_noise():
    noisy = tone(700) + noise(level=0.05)
    cleaned = through("rls-filter", noisy, order=16)
    assert decibels(cleaned[1000:], tone(700)[1000:]) > decibels(noisy, tone(700)) + 6


def test_speech_after_a_long_digital_silence_is_followed_as_well_as_without_it(speech):
    clean = talk(speech)
    late = through("rls-filter", np.pad(clean, (80_000, 0)), forgetting=0.99)[80_000:]
    assert decibels(late, clean) > decibels(through("rls-filter", clean, forgetting=0.99), clean) - 1


def test_a_sudden_onset_makes_no_click_louder_than_the_clip():
    clip = np.r_[np.zeros(8000), 0.01, tone(700, 0.1, level=0.5)]
    assert np.abs(through("rls-filter", clip)).max() <= 0.5
