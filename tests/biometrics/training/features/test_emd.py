import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.signal import argrelmax

from tests.biometrics.training.signals import decibels, noise, through, tone
from voxseal_biometrics.training.features.emd import decompose


def test_one_sift_subtracts_the_mean_of_scipys_splines_through_the_extremes():
    def upper(samples):
        peaks = argrelmax(samples)[0]
        heights = np.pad(samples[peaks], 1, "edge")
        return CubicSpline([0, *peaks, len(samples) - 1], heights, bc_type="natural")(np.arange(len(samples)))

    samples = noise(0.05)
    assert np.allclose(decompose(samples, 1, 1)[0], samples - (upper(samples) - upper(-samples)) / 2)


def test_two_tones_and_a_trend_come_apart_fastest_first():
    fast, slow = tone(900), tone(130, level=0.2)
    modes = decompose(fast + slow + np.linspace(0, 1, 8000), 2, 4)[:, 500:-500]
    assert decibels(modes[0], fast[500:-500]) > 25
    assert decibels(modes[1], slow[500:-500]) > 25


def test_the_features_are_each_modes_energy_and_then_its_rate():
    features = through("emd", tone(900) + tone(130, level=0.2), modes=2)[5:-5].mean(0)
    assert np.exp(features[:2]) == pytest.approx([200 * 0.1**2, 200 * 0.2**2], rel=0.05)
    assert features[2:] * 8000 == pytest.approx([900, 130], rel=0.05)
