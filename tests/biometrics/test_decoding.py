import io
import os
import select
import socket
import struct

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from testkit import environment
from tests.biometrics.recordings import FORMS, encoded, likeness, read, saved
from voxseal_biometrics import decoding
from voxseal_biometrics.audio import MAX_SECONDS, RATE, load
from voxseal_errors import AudioError

PLAYLISTS = {
    "HLS": "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n",
    "concat": "ffconcat version 1.0\nfile '{}'\n",
    "PLS": "[playlist]\nFile1={}\nNumberOfEntries=1\n",
    "DASH": '<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static" '
    'profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet mimeType="audio/mp4">'
    '<Representation id="1"><BaseURL>{}</BaseURL></Representation></AdaptationSet></Period></MPD>',
}


@pytest.fixture(scope="module")
def voice(speech):
    return read()


@pytest.fixture(scope="module")
def formats():
    return environment.require(environment.SHARED / "audio-formats", "these tests need the sample files")


def test_files_from_other_programs_decode_as_libsndfile_decodes_them(formats):
    paths = [*formats.glob("wavefile_*.wav"), *formats.glob("*.mp3")]
    assert len(paths) > 10
    for path in paths:
        assert np.abs(load(path) - load(soundfile.read(path))).max() < 1e-4, path.name


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("file-type_fixture.amr", 0.84),
        ("file-type_fixture.m4a", 0.77),
        ("file-type_fixture.opus", 2.91),
        ("music-metadata_Apple_voice_memo.m4a", 1.02),
        ("music-metadata_no-duration.webm", 25.5),
        ("tinytag_mpeg4_with_image.m4a", 1.41),
    ],
)
def test_files_from_phones_and_browsers_decode_whole(formats, name, seconds):
    assert len(load(formats / name)) / RATE == pytest.approx(seconds, abs=0.01)


@pytest.mark.parametrize("layout", ["high bytes", "low bytes", "low bytes with the sign extended"])
@pytest.mark.parametrize("gain", [1, 0.7], ids=["16 bits used", "24 bits used"])
def test_24_bit_samples_in_four_bytes_are_integers(voice, layout, gain):
    words = (voice * gain * 2**23).astype("<i4")
    words = {"high bytes": words << 8, "low bytes": words & 0xFFFFFF}.get(layout, words)
    pcm = bytes.fromhex("0100000000001000800000aa00389b71")
    form = struct.pack("<HHIIHHHHI", 0xFFFE, 1, RATE, 4 * RATE, 4, 32, 22, 24, 4) + pcm
    body = (
        b"WAVEfmt "
        + struct.pack("<I", 40)
        + form
        + b"data"
        + struct.pack("<I", words.nbytes)
        + words.tobytes()
    )
    assert likeness(load(b"RIFF" + struct.pack("<I", len(body)) + body), voice) > 0.9999


def test_the_pauses_in_a_phone_recording_keep_their_length(formats):
    data, no_data = (formats / "file-type_fixture.amr").read_bytes(), b"\x7c"
    assert len(load(data + no_data * 50 + data.removeprefix(b"#!AMR\n"))) == 2 * len(load(data)) + RATE


def test_tags_need_not_be_utf8(voice):
    with soundfile.SoundFile(file := io.BytesIO(), "w", RATE, 1, format="WAV") as sound:
        sound.artist = "Andre"
        sound.write(voice)
    assert likeness(load(file.getvalue().replace(b"Andre", b"Andr\xe9")), voice) > 0.999


def with_picture(voice):
    with av.open(file := io.BytesIO(), "w", "mp4") as container:
        video = container.add_stream("mpeg4", 10, width=64, height=64)
        sound = container.add_stream("aac", RATE, layout="mono") if voice is not None else None
        container.mux(video.encode(av.VideoFrame(64, 64, "yuv420p")) + video.encode(None))
        if sound:
            frame = av.AudioFrame.from_ndarray(voice[None], "flt", "mono")
            frame.rate = RATE
            container.mux(sound.encode(frame) + sound.encode(None))
    return file.getvalue()


def test_a_video_gives_its_sound_track_or_says_that_it_has_none(voice):
    assert likeness(load(with_picture(voice)), voice) > 0.95
    with pytest.raises(AudioError, match="no sound track"):
        load(with_picture(None))


def test_opening_a_video_starts_no_video_decoder(voice):
    data = with_picture(voice)
    av.logging.set_level(av.logging.ERROR)
    try:
        with av.logging.Capture() as logs:
            load(data)
    finally:
        av.logging.set_level(None)
    assert any("(mpeg4) not on whitelist" in message for *_, message in logs)


def test_containers_and_codecs_off_the_list_are_refused(voice):
    with pytest.raises(AudioError, match="not audio"):
        load(encoded(voice, "voc", "pcm_s16le"))
    with pytest.raises(AudioError, match="codec that is not supported"):
        load(encoded(voice, "matroska", "tta"))


@pytest.mark.parametrize("kind", PLAYLISTS)
def test_a_playlist_opens_no_file_and_no_connection(voice, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    (target := tmp_path / "secret.mp3").write_bytes(saved(voice, "MP3"))
    os.utime(target, (0, 1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/secret.mp3"
        for reference in (target.name, target, target.as_uri(), address):
            (playlist := tmp_path / "list.m3u8").write_text(PLAYLISTS[kind].format(reference))
            with pytest.raises(AudioError, match="playlists are not followed"):
                load(playlist)
        with pytest.raises(AudioError, match="check the path"):
            load(address)
        assert not select.select([listener], [], [], 0)[0]
    assert target.stat().st_atime == 0


def test_each_of_the_two_guards_stops_a_script_that_ffmpeg_would_follow(voice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.wav").write_bytes(saved(voice))
    script = PLAYLISTS["concat"].format("secret.wav").encode()
    guards = {name: decoding._OPTIONS[name] for name in ("protocol_whitelist", "format_whitelist")}
    for name, value in guards.items():
        monkeypatch.setattr(decoding, "_OPTIONS", {name: value})
        with pytest.raises(AudioError):
            load(script)
    monkeypatch.setattr(decoding, "_OPTIONS", {})
    assert likeness(load(script), voice) > 0.999


@pytest.mark.parametrize("form", ["WAV PCM_24", "FLAC", "MP3", "Ogg Opus", "live WebM", "fragmented MP4"])
def test_a_recording_that_was_cut_off_gives_what_is_there(voice, form):
    data = FORMS[form](voice)
    samples = load(data[: len(data) * 3 // 4 + 1])
    assert 0.45 < len(samples) / len(voice) < 0.85
    assert likeness(samples, voice[: len(samples)]) > 0.95


def test_an_m4a_that_lost_its_index_is_called_unfinished(voice):
    with pytest.raises(AudioError, match="unfinished"):
        load(FORMS["M4A"](voice)[:20_000])


def test_one_bad_packet_is_passed_over_and_many_are_refused(voice):
    data = bytearray(FORMS["M4A"](voice))
    data[5_000:5_300] = b"\x55" * 300
    assert len(load(data)) > 0.95 * len(voice)
    data[5_000:20_000] = b"\x55" * 15_000
    with pytest.raises(AudioError, match="damaged; copy it again"):
        load(data)


def test_files_joined_end_to_end_may_change_form_a_few_times(voice):
    joined = encoded(voice, "adts", "aac") + encoded(voice, "adts", "aac", 32_000, layout="stereo")
    assert len(load(joined)) == pytest.approx(2 * len(voice), rel=0.03)
    with pytest.raises(AudioError, match="keeps changing"):
        load(joined * 5)


def test_the_length_limit_holds_whatever_the_header_says():
    second = encoded(np.zeros(RATE, np.float32), "adts", "aac", 8_000)
    repeats = int(MAX_SECONDS * RATE / len(load(second)))
    assert len(load(second * repeats)) / RATE > MAX_SECONDS - 2
    with pytest.raises(AudioError, match=f"longer than {MAX_SECONDS} s"):
        load(second * repeats * 1000)


def test_rate_channels_and_packets_are_limited(voice, monkeypatch):
    with pytest.raises(AudioError, match="sample rate is 1,000 Hz"):
        load(saved(voice, rate=1_000))
    with pytest.raises(AudioError, match="12 channels"):
        load(saved(np.tile(voice[:, None], 12)))
    monkeypatch.setattr(decoding, "_MAX_PACKETS_A_SECOND", 0.02)
    with pytest.raises(AudioError, match="too many pieces"):
        load(saved(voice, "MP3"))


@pytest.fixture(scope="module")
def short_files(voice):
    forms = ("WAVEX", "big-endian WAV PCM_16", "FLAC", "MP3", "OGG", "M4A", "live WebM", "fragmented MP4")
    return [FORMS[form](voice[RATE : RATE + 4000]) for form in forms]


@settings(max_examples=300)
@given(st.integers(0, 7), st.lists(st.tuples(st.integers(-900, 200), st.integers(0, 255)), max_size=6))
def test_any_damage_gives_finite_samples_or_an_audio_error(short_files, which, changes):
    data = bytearray(short_files[which])
    for place, value in changes:
        data[place % len(data)] = value
    try:
        assert np.isfinite(load(data)).all()
    except AudioError as error:
        assert error.__cause__ is None
