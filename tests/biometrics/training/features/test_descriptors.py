import numpy as np
import pytest
from scipy import stats

from tests.biometrics.training.signals import talk, through, tone
from voxseal_biometrics.training.features.descriptors import NAMES


def test_descriptors_agree_with_scipys_statistics_of_the_spectrum(speech):
    frames = through("framing", talk(speech))[59:61]
    before, share = (each / each.sum() for each in np.abs(np.fft.rfft(frames, 512)))
    kilohertz = np.arange(257) / 32
    spectrum = stats.rv_discrete(values=(kilohertz, share))
    mean, variance, skewness, excess = spectrum.stats(moments="mvsk")
    expected = {
        "centroid": mean,
        "spread": np.sqrt(variance),
        "skewness": skewness,
        "kurtosis": excess + 3,
        "roll-off": spectrum.ppf(0.85),
        "brightness": share[48:].sum(),
        "entropy": stats.entropy(share, base=257),
        "flatness": stats.gmean(share) / share.mean(),
        "flux": np.abs(share - before).sum(),
        "crossings": np.diff(np.signbit(frames[1])).mean(),
    }
    found = dict(zip(NAMES, through("spectral-descriptors", frames)[1], strict=True))
    assert found == pytest.approx(expected, rel=1e-3)


def test_a_steady_tone_lies_at_its_frequency_and_does_not_change():
    found = dict(zip(NAMES, through("spectral-descriptors", tone(2000)).mean(0), strict=True))
    assert [found["centroid"], found["crossings"] * 8, found["flux"]] == pytest.approx([2, 2, 0], abs=0.03)
