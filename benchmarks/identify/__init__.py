"""Identification: whole searches beside an unprotected one, and accuracy on the `eval` speakers."""

from benchmarks.figure import Figure
from benchmarks.identify import accuracy, search
from testkit.environment import WEIGHTS
from voxseal_biometrics.model import load_model

SIZES = (1000, 10_000, 100_000)


def run() -> list[Figure]:
    return search.figures(SIZES) + accuracy.figures(
        load_model("campplus", WEIGHTS["campplus"], "cpu"), "eval"
    )
