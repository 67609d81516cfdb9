import numpy as np
import pytest
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from tests.biometrics.training.signals import noise, through

TRACKS = noise().reshape(-1, 4).astype(np.float32)


@pytest.mark.parametrize("size", [3, 5, 15])
def test_the_median_filter_agrees_with_scipy(size):
    expected = median_filter(TRACKS, (size, 1), mode="nearest")
    assert np.array_equal(through("median-filter", TRACKS, size=size), expected)


@pytest.mark.parametrize(("size", "degree"), [(7, 4), (21, 2)])
def test_savitzky_golay_agrees_with_scipy(size, degree):
    expected = savgol_filter(TRACKS, size, degree, axis=0, mode="nearest")
    assert np.allclose(through("savitzky-golay", TRACKS, size=size, degree=degree), expected, atol=1e-6)
