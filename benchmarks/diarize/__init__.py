"""Diarization of real meetings and of joined read speech, and the check for a second speaker."""

from benchmarks.diarize import hour, meetings, read_speech, second_speaker
from benchmarks.figure import Figure
from testkit.environment import WEIGHTS
from voxseal_biometrics.model import load_model


def run() -> list[Figure]:
    campplus, ge2e = (load_model(name, WEIGHTS[name], "cpu", threads=1) for name in ("campplus", "ge2e"))
    return [
        *meetings.figures(campplus),
        *read_speech.figures(campplus, ge2e, "eval"),
        *second_speaker.figures(campplus, ge2e, "eval"),
        *hour.figures("eval"),
    ]
