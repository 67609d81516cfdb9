"""Speech to mark and train models with."""

from biometrics.evaluation.datasets import read_dataset
from tests.environment import SPEECH


def speech_of(split):
    return read_dataset(SPEECH / "manifest.csv", split=split)
