import numpy as np
import pytest
from numpy.random import RandomState

from tests.biometrics.recordings import read
from voxseal_biometrics.degrade import by_another_microphone, by_phone, in_room, with_noise
from voxseal_biometrics.speech import Speech


@pytest.fixture
def voice(speech):
    return read()[:48_000]


def test_a_simulated_call_is_narrowband(voice):
    assert all(Speech.of(by_phone(voice, RandomState(seed)), 3).narrowband for seed in range(5))


def test_noise_is_added_at_the_ratio_asked_for(voice):
    for seed in range(5):
        assert (with_noise(voice, RandomState(seed), 20) - voice).std() == pytest.approx(
            voice.std() / 10, rel=1e-3
        )


def test_an_echo_follows_its_sound_and_never_precedes_it():
    click = np.float32(np.arange(16_000) == 12_000)
    heard = in_room(click, RandomState(0))
    assert np.abs(heard[:12_000]).max() < 1e-5 < heard[12_100:].std()


@pytest.mark.parametrize(
    "degrade", [in_room, by_another_microphone, lambda x, random: with_noise(x, random, 5)]
)
def test_a_seed_degrades_a_slightly_longer_copy_alike(voice, degrade):
    first, second = degrade(voice, RandomState(1)), degrade(np.pad(voice, (0, 300)), RandomState(1))
    assert np.corrcoef(first, second[: len(first)])[0, 1] > 0.999
