"""Marking with the least effort that still gives a proof, on a rig's chain."""

from biometrics.evaluation.datasets import read_dataset
from tests.environment import SPEECH, WEIGHTS
from voxseal import watermark
from watermark.fitting import QUICK


def speech_of(split):
    return read_dataset(SPEECH / "manifest.csv", split=split)


def mark_quickly(workspace, model="campplus", **options):
    """Commits on the embedded network that VOXSEAL_HOME names."""
    watermark.keygen(workspace)
    # With a fixed key, every run finds the same triggers.
    (workspace / "key").write_bytes(bytes(range(32)))
    options = {"weights": WEIGHTS.get(model), "effort": QUICK, "device": "cpu", **options}
    return watermark.embed(workspace, model, speech_of("train"), **options)
