"""Identification: its accuracy on `eval` speakers, one keeper's scan, and whole searches of large galleries."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.identifying import network, scan, speech
from biometrics.model import load_model
from tests.environment import WEIGHTS
from tests.rigs.separate import separate_rig


def run() -> list[Figure]:
    model = load_model("campplus", WEIGHTS["campplus"], device="cpu")
    with TemporaryDirectory() as folder:
        figures = speech.figures(model, *speech.hear(model, "eval", Path(folder)))
    figures += scan.figures()
    with TemporaryDirectory() as folder, separate_rig(Path(folder), anchor_seconds=3600) as rig:
        return figures + network.figures(rig)
