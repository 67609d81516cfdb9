import json

import numpy as np
import pytest
from click.testing import CliRunner

from testkit.corpus import voice
from tests.biometrics.recordings import OTHER_VOICE, VOICE, read, saved
from voxseal.cli.main import main
from voxseal_biometrics.audio import load


@pytest.fixture
def run(speech, campplus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("voxseal.cli.diarize.open_model", lambda *_: campplus)
    first, second = read(VOICE), load(voice("ls1284").enrollment[0])
    files = {"a talk": np.r_[first, read(OTHER_VOICE)], "ann": second, "silence": 0 * first}
    for name, samples in files.items():
        (tmp_path / f"{name}.wav").write_bytes(saved(samples))
    return lambda *arguments: CliRunner().invoke(main, ["diarize", *arguments])


def test_it_prints_rttm_with_the_names_given_and_writes_only_the_picture(run, tmp_path):
    before = set(tmp_path.iterdir())
    result = run("a talk.wav", "--reference", "Ann Lee", "ann.wav", "--timeline", "talk.SVG")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert {(row[1], row[7]) for row in rows} == {("a_talk", "Ann_Lee"), ("a_talk", "speaker1")}
    (picture,) = set(tmp_path.iterdir()) - before
    assert result.exit_code == 0 and "Ann Lee" in picture.read_text()


def test_json_has_speakers_and_turns(run):
    found = json.loads(run("a talk.wav", "--speakers", "1", "--json").stdout)
    assert [speaker["name"] for speaker in found["speakers"]] == ["speaker1"]
    assert found["turns"][0].keys() == {"start", "end", "speaker"}


def test_silence_is_an_empty_answer(run):
    result = run("silence.wav", "--reference", "Ann", "ann.wav", "--timeline", "talk.png")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "no speech" in result.stderr and "Nobody matched the reference for 'Ann'" in result.stderr


@pytest.mark.parametrize("place", ["ann.wav", "missing/talk.svg", "folder.svg", "link.png"])
def test_a_bad_place_for_the_picture_is_refused_before_any_work(run, tmp_path, place):
    (tmp_path / "folder.svg").mkdir()
    (tmp_path / "link.png").symlink_to("a talk.wav")
    result = run("a talk.wav", "--timeline", place)
    assert (result.exit_code, result.stdout) == (2, "")
