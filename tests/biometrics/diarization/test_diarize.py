import io
import os
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testkit.corpus import voice
from tests.biometrics.recordings import saved
from voxseal import AudioError, InputError, diarize
from voxseal_biometrics import audio, decoding
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.degrade import by_phone, in_room, with_noise
from voxseal_biometrics.diarization import tracks
from voxseal_biometrics.diarization.clustering import _viterbi
from voxseal_biometrics.model import Model, load_model

HALF = 3 * RATE


@pytest.fixture(scope="module")
def talk(readers):
    """Three seconds each, with no pauses: the first, the second, the first again, the third."""
    first, second, third = readers
    return np.r_[first[:HALF], second[:HALF], first[HALF:], third[:HALF]]


def speaking(found, *seconds):
    return ["+".join(sorted(t.speaker for t in found.turns if t.start <= at < t.end)) for at in seconds]


def order(found):
    return speaking(found, 1.5, 4.5, 7.5, 10.5)


def test_it_counts_the_speakers_and_finds_where_they_change(campplus, talk):
    found = diarize((talk, RATE), campplus)
    assert order(found) == ["speaker1", "speaker2", "speaker1", "speaker3"]
    assert found.seconds == 12 and len(found.speakers) == 3
    starts = [min(t.start for t in found.turns if t.speaker == who) for who in ("speaker2", "speaker3")]
    assert starts == pytest.approx([3, 9], abs=0.3)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_given_count_is_obeyed(campplus, talk, count):
    assert len(diarize((talk, RATE), campplus, speakers=count).speakers) == count


@pytest.mark.parametrize("count", [0, 51, 2.5])
def test_an_impossible_count_is_refused(campplus, talk, count):
    with pytest.raises(InputError, match="give 1 to 50"):
        diarize((talk, RATE), campplus, speakers=count)


def test_another_model_works_too(weights, talk):
    found = diarize((talk[: 2 * HALF], RATE), load_model("ge2e", weights["ge2e"], "cpu", 1), speakers=2)
    assert speaking(found, 1.5, 4.5) == ["speaker1", "speaker2"]


def test_one_speaker_one_word_and_none_are_normal_answers(campplus, readers):
    hiss = np.random.default_rng(0).normal(scale=0.1, size=HALF)
    recordings = readers[0], readers[0][: RATE // 2], np.zeros(HALF), hiss, hiss[:100]
    assert [len(diarize((samples, RATE), campplus).speakers) for samples in recordings] == [1, 1, 0, 0, 0]
    assert len(diarize((recordings[1], RATE), campplus, speakers=5).speakers) == 1


def test_references_name_those_they_match_and_nobody_else(campplus, talk):
    # The absent person's name is also one that an anonymous speaker would get.
    references = {"Bo": voice("ls1320").enrollment[1:2], "speaker1": voice("ls1221").enrollment[:1]}
    found = diarize((talk, RATE), campplus, references=references)
    assert order(found) == ["speaker2", "Bo", "speaker2", "speaker3"]
    assert [speaker.named for speaker in found.speakers] == [False, True, False]
    with pytest.raises(AudioError, match="the reference for 'Bo': the recording is silent"):
        diarize((talk, RATE), campplus, references={"Bo": [(np.zeros(HALF), RATE)]})


def test_unusable_references_get_advice_that_can_be_followed(campplus, talk, readers):
    with pytest.raises(AudioError, match="two-party call; give a recording of that person alone"):
        diarize((talk, RATE), campplus, references={"Bo": [(np.c_[readers[0], readers[1]], RATE)]})
    with pytest.raises(InputError, match="map each name"):
        diarize((talk, RATE), campplus, references=["bo.wav"])


def test_a_call_gives_both_sides_even_at_once_and_not_their_echo(campplus, readers):
    silence = np.zeros(HALF, np.float32)
    sides = np.c_[np.r_[readers[0], silence], np.r_[silence, readers[1]]]
    random = np.random.RandomState(0)
    echoes = [by_phone(with_noise(in_room(side, random), random, 10), random) for side in sides.T[::-1]]
    call = sides + 0.05 * np.transpose(echoes)
    found = diarize((call, RATE), campplus)
    assert speaking(found, 1.5, 4.5, 7.5) == ["speaker1", "speaker1+speaker2", "speaker2"]
    assert len(found.speakers) == 2
    assert speaking(diarize((sides, RATE), campplus, channel=2), 1.5, 7.5) == ["", "speaker1"]


def test_a_recording_is_processed_in_blocks_with_progress_and_keeps_its_times(campplus, talk, monkeypatch):
    monkeypatch.setattr(tracks, "_BLOCK_CHUNKS", 70)
    monkeypatch.setattr(tracks, "_SLACK_CHUNKS", 20)
    told, model = [], Model(campplus.pack, campplus.encode, workers=2)
    file = saved(np.c_[talk, -talk], rate=44_100)
    found = diarize(file, model, progress=lambda *seconds: told.append(seconds))
    assert order(found) == ["speaker1", "speaker2", "speaker1", "speaker3"]
    assert len(told) > 3 and told == sorted(told) and told[-1] == pytest.approx((12, 12))


def test_a_file_may_pass_the_limits_of_a_verification_but_not_its_own(
    campplus, readers, tmp_path, monkeypatch
):
    (path := tmp_path / "long.wav").write_bytes(saved(readers[0][:HALF]))
    monkeypatch.setattr(audio, "MAX_BYTES", 1000)
    monkeypatch.setattr(decoding, "WHOLE", decoding.Limits(1, 1000))
    assert len(diarize(path, campplus).speakers) == 1
    monkeypatch.setattr(decoding, "STREAMED", decoding.Limits(2, 2**30))
    with pytest.raises(AudioError, match="longer than 2 s"):
        next(decoding.decode_blocks(io.BytesIO(path.read_bytes())))
    monkeypatch.setattr(audio, "STREAMED", decoding.STREAMED)
    with pytest.raises(AudioError, match="longer than 2 s"):
        diarize((readers[0], RATE), campplus)


def test_a_pipe_is_read(campplus, readers, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = os.fdopen(os.open(path, os.O_RDWR), "wb")

    def write():
        with writer:
            writer.write(saved(readers[0][:HALF]))

    threading.Thread(target=write, daemon=True).start()
    assert len(diarize(path, campplus).speakers) == 1


@pytest.mark.parametrize(
    ("recording", "cause"),
    [(b"not audio", "not audio"), ("missing.wav", "cannot open"), ((np.full(RATE, np.nan), RATE), "NaN")],
)
def test_unusable_audio_is_named(campplus, recording, cause):
    with pytest.raises(AudioError, match=cause):
        diarize(recording, campplus)


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_no_path_scores_more_than_the_best_one(seed):
    random = np.random.default_rng(seed)
    scores, costs = random.random((5, 3)), random.random(5)

    def total(paths):
        return scores[np.arange(5), paths].sum(-1) - (np.diff(paths) != 0) @ costs[1:]

    assert total(_viterbi(scores, costs)) == pytest.approx(total(np.array(list(np.ndindex(*[3] * 5)))).max())
