import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.biometrics.training.signals import noise, stage, through, tone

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
