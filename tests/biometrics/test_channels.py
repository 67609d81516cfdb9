import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from tests.biometrics.recordings import OTHER_VOICE, call, hiss, read, saved
from voxseal_biometrics.audio import RATE, load
from voxseal_errors import AudioError


@pytest.fixture(scope="module")
def caller(speech):
    return read()


@pytest.fixture(scope="module")
def agent(speech):
    return read(OTHER_VOICE)


def test_a_call_with_no_side_named_is_refused(caller, agent):
    turns = call(caller, agent)
    calls = {
        "turns": turns,
        "a quiet side": call(caller / 5, agent),
        "each side leaks into the other": turns + 0.2 * turns[:, ::-1],
        "both at once": np.c_[caller, agent[: len(caller)]],
        "neither pauses": np.c_[caller[: 2 * RATE], read("ls1701/141760-0014")[: 2 * RATE]],
        "one side, and both mixed": np.c_[turns[:, 0], turns.sum(axis=1)],
    }
    for channels in calls.values():
        for given_as in ((channels, RATE), saved(channels, subtype="ULAW", rate=8_000)):
            with pytest.raises(AudioError, match=r"channels 1 and 2 .* two-party call; choose") as error:
                load(given_as)
            assert "--" not in str(error.value)
            assert "--channel 1 or --channel 2" in error.value.hint


def test_a_named_side_holds_nothing_of_the_other(caller, agent):
    turns = call(caller, agent)
    for channel in (1, 2):
        assert np.array_equal(load(saved(turns, subtype="FLOAT"), channel=channel), turns[:, channel - 1])


@pytest.mark.parametrize("channel", [0, -1, 3, "left"])
def test_a_channel_that_is_not_there_is_refused(caller, channel):
    with pytest.raises(AudioError, match="use a number from 1 to 2"):
        load((np.c_[caller, caller], RATE), channel=channel)


def test_a_mono_recording_has_no_second_side(caller):
    with pytest.raises(AudioError, match="no channel 2; use 1"):
        load((caller, RATE), channel=2)


def test_two_microphones_on_one_voice_are_not_a_call(speech, caller):
    seconds = [np.roll(caller, RATE // 40) / 2, caller / 10 + hiss(caller, -25)]
    for path in sorted((speech / "rir").iterdir())[:5]:
        room = soundfile.read(path)[0]
        far = fftconvolve(caller, room[np.abs(room).argmax() :])[: len(caller)]
        seconds.append(far * caller.std() / far.std() / 4)
    for second in seconds:
        assert np.array_equal(load((np.c_[second, caller], RATE)), caller)


def test_a_faint_voice_in_the_spare_channel_is_ignored(caller, agent):
    assert np.array_equal(load((np.c_[agent[: len(caller)] / 100, caller], RATE)), caller)
