"""The speech corpus beside the checkout: its splits, and speakers to enroll and sign in as."""

import csv
from typing import NamedTuple

from testkit.environment import SPEECH
from voxseal_biometrics.evaluation.datasets import read_dataset


class Voice(NamedTuple):
    enrollment: list
    probes: list


def voice(speaker):
    clips = sorted((SPEECH / "read" / speaker).iterdir())
    return Voice(clips[:3], clips[3:])


def speech_of(split):
    return read_dataset(SPEECH / "manifest.csv", split=split)


def manifest_rows(prefix: str, split: str) -> list[dict[str, str]]:
    """Those whose path begins with `prefix`."""
    with (SPEECH / "manifest.csv").open() as file:
        return [
            row for row in csv.DictReader(file) if row["path"].startswith(prefix) and row["split"] == split
        ]
