import numpy as np
import pytest
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from tests.biometrics.training.signals import decibels, noise, talk, through, tone
from voxseal_biometrics.training.preprocessing.denoising import RLS_RIDGE


@pytest.mark.parametrize("length", [100, 4096, 5001])
def test_spectral_subtraction_of_nothing_gives_the_waveform_back(length):
    samples = noise()[:length]
    assert np.allclose(through("spectral-subtraction", samples, strength=0), samples, atol=1e-6)


def test_a_steady_tones_power_is_subtracted_down_to_the_floor():
    steady = tone(1000, 1)
    halved = through("spectral-subtraction", steady, strength=0.5)
    floored = through("spectral-subtraction", steady, floor=0.04)
    assert np.allclose(halved[1000:-1000], np.sqrt(0.5) * steady[1000:-1000], atol=1e-4)
    assert np.allclose(floored[1000:-1000], 0.2 * steady[1000:-1000], atol=1e-4)


def test_spectral_subtraction_raises_the_snr_in_white_noise(speech):
    clean = talk(speech)
    noisy = clean + noise(2, level=clean.std())
    assert decibels(through("spectral-subtraction", noisy), clean) > decibels(noisy, clean) + 5


@pytest.mark.parametrize(("wavelet", "length"), [("sym8", 7999), ("haar", 4001), ("bior3.5", 6002)])
def test_wavelet_shrinkage_agrees_with_pywavelets(wavelet, length):
    noisy = (tone(900, level=0.5) + noise(level=0.02))[:length]
    smooth, *details = pywt.wavedec(noisy, wavelet, "zero", level=4)
    middle = np.quantile(np.abs(details[-1]), 0.5, method="lower")
    limit = middle / 0.67449 * np.sqrt(2 * np.log(length))
    expected = pywt.waverec([smooth, *(pywt.threshold(each, limit) for each in details)], wavelet, "zero")
    assert np.allclose(through("wavelet-denoising", noisy, wavelet=wavelet), expected[:length], atol=1e-5)


def test_four_wavelet_levels_leave_a_sixteenth_of_white_noise_on_a_low_tone():
    noisy = tone(100) + noise()
    gain = decibels(through("wavelet-denoising", noisy), tone(100)) - decibels(noisy, tone(100))
    assert gain == pytest.approx(10 * np.log10(16), abs=1)


TRACKS = noise().reshape(-1, 4).astype(np.float32)


@pytest.mark.parametrize("size", [3, 5, 15])
def test_the_median_filter_agrees_with_scipy(size):
    expected = median_filter(TRACKS, (size, 1), mode="nearest")
    assert np.array_equal(through("median-filter", TRACKS, size=size), expected)


@pytest.mark.parametrize(("size", "degree"), [(7, 4), (21, 2)])
def test_savitzky_golay_agrees_with_scipy(size, degree):
    expected = savgol_filter(TRACKS, size, degree, axis=0, mode="nearest")
    assert np.allclose(through("savitzky-golay", TRACKS, size=size, degree=degree), expected, atol=1e-6)


@pytest.mark.parametrize(("forgetting", "delay"), [(1, 1), (0.99, 3)])
def test_each_rls_prediction_is_that_of_weighted_least_squares_on_all_before_it(forgetting, delay):
    samples = (tone(700) + noise())[:300]
    pasts = sliding_window_view(np.pad(samples, (3 + delay, 0)), 4)[:300]
    weighted = pasts[:-1].T * forgetting ** np.arange(298, -1, -1)
    ridge = RLS_RIDGE * np.mean(samples**2) * forgetting**299 * np.eye(4)
    weights = np.linalg.solve(weighted @ pasts[:-1] + ridge, weighted @ samples[:-1])
    guesses = through("rls-filter", samples, order=4, delay=delay, forgetting=forgetting)
    assert guesses[-1] == pytest.approx(weights @ pasts[-1], rel=1e-5)


def test_with_rls_a_tone_is_lifted_out_of_white_noise():
    noisy = tone(700) + noise(level=0.05)
    cleaned = through("rls-filter", noisy, order=16)
    assert decibels(cleaned[1000:], tone(700)[1000:]) > decibels(noisy, tone(700)) + 6


def test_rls_follows_speech_after_a_long_digital_silence_as_well_as_without_it(speech):
    clean = talk(speech)
    late = through("rls-filter", np.pad(clean, (80_000, 0)), forgetting=0.99)[80_000:]
    assert decibels(late, clean) > decibels(through("rls-filter", clean, forgetting=0.99), clean) - 1


def test_at_a_sudden_onset_rls_makes_no_click_louder_than_the_clip():
    clip = np.r_[np.zeros(8000), 0.01, tone(700, 0.1, level=0.5)]
    assert np.abs(through("rls-filter", clip)).max() <= 0.5
