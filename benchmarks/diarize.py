"""Diarization and the check for a second speaker, on the corpus's `eval` speakers."""

from benchmarks.diarizing import attacks, errors, hour
from benchmarks.figure import Figure
from testkit.environment import WEIGHTS
from voxseal_biometrics.model import load_model


def run() -> list[Figure]:
    campplus, ge2e = (load_model(name, WEIGHTS[name], "cpu", threads=1) for name in ("campplus", "ge2e"))
    return [
        *errors.figures(campplus, ge2e, "eval"),
        *attacks.figures(campplus, ge2e, "eval"),
        *hour.figures("eval"),
    ]
