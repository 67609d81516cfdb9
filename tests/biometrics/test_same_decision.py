"""From any file or array to a decision, through the real model."""

import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from tests.biometrics.recordings import FORMS, OTHER_VOICE, call, hiss, read, saved
from voxseal_biometrics.audio import RATE
from voxseal_errors import AudioError

ENROLLMENTS = [("ls1284/1180-0002", "ls1284/1180-0006", "ls1284/1180-0009"), (OTHER_VOICE,)]
UNUSABLE = {
    "silence": (lambda x: saved(0 * x), "silent"),
    "a constant": (lambda x: (0 * x + 0.3, RATE), "silent"),
    "hiss": (lambda x: saved(hiss(x, 0)), "no speech"),
    "the faintest hiss": (lambda x: saved(hiss(x, -60)), "no speech"),
    "a tone": (lambda x: saved(np.sin(np.arange(len(x)) / 6) / 2), "no speech"),
    "one syllable": (
        lambda x: saved(np.pad(read()[8_000:11_200], RATE) + hiss(x, -40)[:35_200]),
        r"only 0\.\d+ s of speech",
    ),
    "a few samples": (lambda x: (x[:100], RATE), "say the whole phrase"),
    "a header alone": (lambda x: saved(x[:0]), "empty"),
    "NaN": (lambda x: (np.r_[x, np.nan], RATE), "NaN"),
    "text": (lambda x: b"<html>404 Not Found</html>" * 100, "not audio"),
    "samples with no header": (lambda x: (x * 2**15).astype("<i2").tobytes(), "not audio"),
    "a call": (lambda x: saved(call(x, read(OTHER_VOICE))), "choose the speaker's channel"),
}


@pytest.fixture(scope="module")
def voice(speech):
    return read("ls1284/1181-0010")


@pytest.fixture(scope="module")
def decide(speech, campplus):
    """Whether a probe passes as the speaker, enrolled on another day, and as somebody else."""
    templates = [campplus.template([(read(name), RATE) for name in names]) for names in ENROLLMENTS]

    def decide(audio, **options):
        probe = campplus.embed(audio, **options)
        return [bool(template @ probe >= campplus.threshold) for template in templates]

    return decide


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_decisions_of_the_clean_file(decide, voice, form):
    assert decide(FORMS[form](voice)) == [True, False]


@pytest.mark.skipif(not shutil.which("sox"), reason="PyAV cannot write AMR, so this test needs sox")
def test_amr_gives_the_decisions_of_the_clean_file(decide, voice):
    command = ["sox", "-R", "-", "-r", "8000", "-C", "7", "-t", "amr-nb", "-"]
    assert decide(subprocess.check_output(command, input=saved(voice))) == [True, False]


def test_the_named_side_of_a_call_is_the_one_judged(decide, voice):
    recording = saved(call(voice, read("ls1320/122612-0008")))
    assert decide(recording, channel=1) == [False, True]
    assert decide(recording, channel=2) == [True, False]


@pytest.mark.parametrize("kind", UNUSABLE)
def test_unusable_audio_gets_advice_and_no_vector(campplus, voice, kind):
    make, advice = UNUSABLE[kind]
    with pytest.raises(AudioError, match=advice):
        campplus.embed(make(voice))
    with pytest.raises(AudioError, match=advice):
        campplus.template([make(voice)])


def test_everyday_sounds_are_not_speech(campplus, speech):
    paths = sorted((speech / "noise").iterdir())
    assert len(paths) > 10
    for path in paths:
        with pytest.raises(AudioError, match="speech"):
            campplus.embed(soundfile.read(path))
