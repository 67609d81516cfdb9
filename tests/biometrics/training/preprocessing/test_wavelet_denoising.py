import numpy as np
import pytest
import pywt

from tests.biometrics.training.signals import decibels, noise, through, tone


@pytest.mark.parametrize(("wavelet", "length"), [("sym8", 7999), ("haar", 4001), ("bior3.5", 6002)])
def test_wavelet_shrinkage_agrees_with_pywavelets(wavelet, length):
    noisy = (tone(900, level=0.5) + noise(level=0.02))[:length]
    smooth, *details = pywt.wavedec(noisy, wavelet, "zero", level=4)
    middle = np.quantile(np.abs(details[-1]), 0.5, method="lower")
    limit = middle / 0.67449 * np.sqrt(2 * np.log(length))
    expected = pywt.waverec([smooth, *(pywt.threshold(each, limit) for each in details)], wavelet, "zero")
    assert np.allclose(through("wavelet-denoising", noisy, wavelet=wavelet), expected[:length], atol=1e-5)


def test_four_levels_leave_a_sixteenth_of_white_noise_on_a_low_tone():
    noisy = tone(100) + noise()
    gain = decibels(through("wavelet-denoising", noisy), tone(100)) - decibels(noisy, tone(100))
    assert gain == pytest.approx(10 * np.log10(16), abs=1)
