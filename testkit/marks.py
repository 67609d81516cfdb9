"""Speech to mark and train models with."""

from testkit.environment import SPEECH
from voxseal_biometrics.evaluation.datasets import read_dataset


def speech_of(split):
    return read_dataset(SPEECH / "manifest.csv", split=split)
