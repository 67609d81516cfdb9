import numpy as np
import pytest
from scipy.signal import get_window, lfilter

from tests.biometrics.training.signals import noise, through


@pytest.mark.parametrize("window", ["hamming", "hann", "blackman", "rectangular"])
def test_a_frame_is_a_centred_and_windowed_stretch_of_the_waveform(window):
    samples = noise() + 0.2
    frames = through("framing", samples, length=320, hop=100, window=window)
    stretch = samples[700:1020]
    assert frames.shape == (77, 320)
    assert frames[7] == pytest.approx((stretch - stretch.mean()) * get_window(window, 320, False), abs=1e-6)


def test_features_take_given_frames_as_they_take_their_own():
    frames = through("framing", noise(), window="povey", emphasis=0.97)
    assert np.array_equal(through("mfcc", frames), through("mfcc", noise()))


def test_pre_emphasis_is_a_first_order_filter():
    expected = lfilter([1, -0.9], 1, noise())
    assert through("pre-emphasis", noise(), coefficient=0.9)[1:] == pytest.approx(expected[1:], abs=1e-6)
