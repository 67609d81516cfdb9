import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.biometrics.training.signals import noise, stage, talk, through, tone
from voxseal_biometrics.training.features.descriptors import DESCRIPTORS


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
    found = dict(zip(DESCRIPTORS, through("spectral-descriptors", frames)[1], strict=True))
    assert found == pytest.approx(expected, rel=1e-3)


def test_a_steady_tone_lies_at_its_frequency_and_does_not_change():
    found = dict(zip(DESCRIPTORS, through("spectral-descriptors", tone(2000)).mean(0), strict=True))
    assert [found["centroid"], found["crossings"] * 8, found["flux"]] == pytest.approx([2, 2, 0], abs=0.03)


PROSODY = stage("prosody")


def voice(pitch, first=1):
    return sum(tone(pitch * harmonic, level=0.1 / harmonic) for harmonic in range(first, 9))


@settings(max_examples=12)
@given(pitch=st.floats(70, 480), first=st.integers(1, 2))
def test_the_pitch_of_a_voice_is_found_also_without_its_fundamental(pitch, first):
    octaves, periodic, _ = through(PROSODY, voice(pitch, first) + noise(level=0.003)).T
    assert 100 * 2**octaves == pytest.approx(pitch, rel=0.005)
    assert periodic.min() > 0.9


def test_unvoiced_frames_take_the_mean_pitch_and_energy_is_relative_to_the_loudest():
    features = through(PROSODY, np.concatenate([voice(100), noise(level=0.01), voice(400) / 10]))
    low, hiss, high = features[[20, 70, 120]]
    assert [low[0], hiss[0], high[0]] == pytest.approx([0, 1, 2], abs=0.06)
    assert hiss[1] < 0.3
    assert [low[2], high[2]] == pytest.approx([0, np.log(0.01)], abs=0.05)
