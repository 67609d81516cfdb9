import numpy as np
import pytest
import pywt
from scipy.interpolate import CubicSpline
from scipy.signal import argrelmax

from tests.biometrics.training.signals import decibels, noise, through, tone
from voxseal_biometrics.training.features.decompositions import empirical_modes

FRAMES = through("framing", noise(0.1))
PADDED = np.pad(FRAMES, ((0, 0), (0, 16)))


def log_energies(bands):
    return np.log([np.sum(band**2, 1) for band in bands]).T


def test_dwt_energies_agree_with_pywavelets_and_add_up_to_the_frames():
    logs = through("dwt", FRAMES, wavelet="db4", levels=5)
    assert np.allclose(logs, log_energies(pywt.wavedec(PADDED, "db4", "periodization", 5)), atol=1e-4)
    assert np.exp(logs).sum(1) == pytest.approx(np.sum(FRAMES**2, 1), rel=1e-4)


def test_packet_energies_agree_with_pywavelets():
    nodes = pywt.WaveletPacket(PADDED, "db8", "periodization", 5).get_level(5, "freq")
    assert np.allclose(
        through("wavelet-packets", FRAMES, levels=5), log_energies(n.data for n in nodes), atol=1e-4
    )


@pytest.mark.parametrize("band", [1, 2, 6, 13])
def test_packets_are_in_order_of_frequency(band):
    assert through("wavelet-packets", tone(500 * band + 250), levels=4).mean(0).argmax() == band


def test_one_sift_subtracts_the_mean_of_scipys_splines_through_the_extremes():
    def upper(samples):
        peaks = argrelmax(samples)[0]
        heights = np.pad(samples[peaks], 1, "edge")
        return CubicSpline([0, *peaks, len(samples) - 1], heights, bc_type="natural")(np.arange(len(samples)))

    samples = noise(0.05)
    assert np.allclose(empirical_modes(samples, 1, 1)[0], samples - (upper(samples) - upper(-samples)) / 2)


def test_emd_separates_two_tones_and_a_trend_fastest_first():
    fast, slow = tone(900), tone(130, level=0.2)
    modes = empirical_modes(fast + slow + np.linspace(0, 1, 8000), 2, 4)[:, 500:-500]
    assert decibels(modes[0], fast[500:-500]) > 25
    assert decibels(modes[1], slow[500:-500]) > 25


def test_emd_features_are_each_modes_energy_and_then_its_rate():
    features = through("emd", tone(900) + tone(130, level=0.2), modes=2)[5:-5].mean(0)
    assert np.exp(features[:2]) == pytest.approx([200 * 0.1**2, 200 * 0.2**2], rel=0.05)
    assert features[2:] * 8000 == pytest.approx([900, 130], rel=0.05)
