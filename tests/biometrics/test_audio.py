import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.biometrics.recordings import FORMS, call, encoded, likeness, read, saved
from voxseal_biometrics import audio
from voxseal_biometrics.audio import MAX_BYTES, MAX_SECONDS, RATE, excerpt, load, to_bytes
from voxseal_errors import AudioError


@pytest.fixture(scope="module")
def voice(speech):
    return read()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_sound_at_an_ordinary_level(voice, form):
    samples = load(FORMS[form](voice))
    assert samples.dtype == np.float32
    assert len(samples) / RATE == pytest.approx(len(voice) / RATE, abs=0.1)
    assert likeness(samples, voice) > 0.95
    assert 0.1 < np.abs(samples).max() < 1.5


def test_an_ordinary_recording_is_not_changed_or_shared(voice):
    for given_as in ((voice, RATE), saved(voice, subtype="FLOAT"), bytearray(to_bytes((voice, RATE)))):
        samples = load(given_as)
        assert np.array_equal(samples, voice)
        assert not np.shares_memory(samples, voice)


def test_integers_are_scaled_by_their_type(voice):
    for form in ("int16 array", "int32 array", "uint8 array", "list of integers"):
        assert np.abs(load(FORMS[form](voice)) - voice).max() < 0.005


def test_an_array_sent_as_bytes_keeps_its_rate_and_channels(voice):
    both = (call(voice, voice[::-1]), 22_050)
    assert np.array_equal(load(to_bytes(both), channel=2), load(both, channel=2))


@pytest.mark.parametrize("name", ["voice.mp3", "voice.m3u8", "voice", "concat:a|b.wav", "vöice %d.png"])
def test_a_file_name_means_nothing(voice, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(data := saved(voice, "FLAC"))
    assert to_bytes(name) == data
    assert np.array_equal(load(name), load(data))
    assert np.array_equal(excerpt(name, 0, 1), load(data)[:RATE])


def test_a_pipe_is_read_to_its_end(voice):
    data, (reading, writing) = saved(voice), os.pipe()

    def write():
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=write, daemon=True).start()
    assert to_bytes(f"/dev/fd/{reading}") == data
    os.close(reading)


def test_places_that_hold_no_recording_are_named(tmp_path):
    os.mkfifo(tmp_path / "idle")
    (tmp_path / "empty.wav").touch()
    for path, advice in {
        tmp_path / "idle": "empty",
        tmp_path / "empty.wav": "empty",
        tmp_path / "missing.wav": r"missing\.wav.*check the path",
        tmp_path: "folder",
        "/dev/zero": "device",
        "a\0b": "not a file name",
    }.items():
        with pytest.raises(AudioError, match=advice):
            load(path)


def test_a_file_past_the_size_limit_is_not_read_to_its_end(tmp_path):
    (path := tmp_path / "huge.wav").touch()
    os.truncate(path, 2**40)
    with pytest.raises(AudioError, match=f"larger than {MAX_BYTES >> 20} MiB"):
        load(path)


def test_an_array_too_large_to_send_is_refused_before_sending(monkeypatch):
    monkeypatch.setattr(audio, "MAX_BYTES", 1000)
    with pytest.raises(AudioError, match="larger than"):
        to_bytes((np.ones(1000), RATE))


@pytest.mark.parametrize(
    ("given_as", "advice"),
    [
        (np.ones(RATE), r"\(samples, rate\)"),
        (None, r"\(samples, rate\)"),
        ((RATE, np.ones(RATE)), r"\(samples, rate\)"),
        ((np.ones(RATE),), r"\(samples, rate\)"),
        ((np.ones(RATE), 44.1), "whole number of Hz"),
        ((np.ones(RATE, complex), RATE), "numbers"),
        ((np.ones((2, 2, RATE)), RATE), "two dimensions"),
        (([[1], [1, 2]], RATE), "two dimensions"),
        (([], RATE), "empty"),
        ((np.ones(RATE), 0), "sample rate is 0"),
        ((np.ones(RATE), 10**9), "sample rate"),
        ((np.ones((RATE, 9)), RATE), "9 channels"),
        ((np.broadcast_to(0.1, RATE * (MAX_SECONDS + 1)), RATE), "longer than"),
        ((np.broadcast_to(0.1, (192_000 * 100, 8)), 192_000), "save it as mono"),
        ((np.r_[np.ones(RATE), np.nan], RATE), "NaN"),
        ((np.r_[np.ones(RATE), 1e300], 8_000), "infinite"),
        (saved(np.r_[np.ones(RATE), np.nan], subtype="FLOAT"), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_values_are_refused_with_advice(given_as, advice):
    with pytest.raises(AudioError, match=advice):
        load(given_as)


@given(
    arrays(
        st.sampled_from(["f2", "f4", ">f8", "i1", "i2", "u2", "i8"]), array_shapes(max_dims=2, max_side=2000)
    ),
    st.sampled_from([RATE, 8_000, 44_101]),
)
# Any warning fails it, except about sockets that earlier tests left for the garbage collector.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_any_array_gives_bounded_samples_or_an_audio_error(samples, rate):
    before = samples.tobytes()
    try:
        assert np.abs(load((samples, rate))).max() < 3
    except AudioError as error:
        assert "; " in str(error)
    assert samples.tobytes() == before


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG"])
def test_an_excerpt_is_that_part_of_the_whole(voice, tmp_path, kind):
    (path := tmp_path / "long").write_bytes(saved(np.tile(voice, 3), kind, rate=32_000))
    whole = load(path)
    assert np.corrcoef(excerpt(path, 5.25, 8), whole[84_000:128_000])[0, 1] > 0.97
    assert np.corrcoef(excerpt(path, 9, np.inf)[:40_000], whole[144_000:184_000])[0, 1] > 0.97
    with pytest.raises(AudioError):
        excerpt(path, 100, 101)


def test_an_excerpt_may_come_from_a_recording_past_the_length_limit(voice, tmp_path):
    long = np.r_[np.zeros(RATE * MAX_SECONDS, np.float32), voice]
    (path := tmp_path / "meeting.flac").write_bytes(encoded(long, "flac", "flac", RATE))
    assert likeness(excerpt(path, MAX_SECONDS, np.inf), voice) > 0.999


def test_importing_the_decoder_loads_no_heavy_library():
    code = "import sys, voxseal_biometrics.audio; print({'scipy', 'torch', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
