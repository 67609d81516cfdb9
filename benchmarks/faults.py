"""The fault campaign at full length, on the real network."""

import tempfile
from pathlib import Path

from testkit.environment import WEIGHTS
from testkit.faults.campaign import measure
from testkit.figure import Figure
from testkit.separate import FOR_FAULTS, separate_rig
from voxseal_biometrics.model import load_model

ROUNDS = 200


def run() -> list[Figure]:
    model = load_model("campplus", weights=WEIGHTS["campplus"], device="cpu", threads=1)
    with tempfile.TemporaryDirectory() as folder, separate_rig(Path(folder), **FOR_FAULTS) as rig:
        return measure(rig, model, ROUNDS)
