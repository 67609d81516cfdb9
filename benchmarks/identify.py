"""Identification: its accuracy on `eval` speakers, one keeper's scan, and whole searches of large galleries."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figure import Figure
from benchmarks.identifying import network, scan, speech
from testkit.cluster import cluster_rig
from testkit.environment import WEIGHTS
from voxseal_biometrics.model import load_model


def run() -> list[Figure]:
    model = load_model("campplus", WEIGHTS["campplus"], device="cpu")
    with TemporaryDirectory() as folder:
        figures = speech.figures(model, *speech.hear(model, "eval", Path(folder)))
    figures += scan.figures()
    with TemporaryDirectory() as folder, cluster_rig(Path(folder), anchor_seconds=3600) as rig:
        return figures + network.figures(rig)
