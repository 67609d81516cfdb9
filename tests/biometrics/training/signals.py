"""Runs front-end stages on arrays, and makes signals whose answers are known."""

from functools import cache

import numpy as np
import torch

from voxseal_biometrics.audio import RATE, load
from voxseal_biometrics.training import features, preprocessing

STAGES = preprocessing.METHODS | features.METHODS


def stage(name, inputs=1, **options):
    return STAGES[name](inputs, **options).eval()


def through(name, signal, **options):
    """One clip through a stage, given by name or built. A waveform goes in and comes out as a plain vector."""
    signal = torch.tensor(np.array(signal), dtype=torch.float32).reshape(1, len(signal), -1)
    built = stage(name, signal.shape[2], **options) if isinstance(name, str) else name
    with torch.no_grad():
        return built(signal)[0].squeeze(-1).double().numpy()


@cache
def talk(speech):
    return load(speech / "cohort/ls103/1240-0000.opus")[RATE : 3 * RATE]


def tone(hertz, seconds=0.5, level=0.1):
    return level * np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE + 0.3)


def noise(seconds=0.5, level=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, level, int(seconds * RATE))


def decibels(estimate, clean):
    """The ratio of signal to error."""
    return 10 * np.log10(np.sum(clean**2) / np.sum((estimate - clean) ** 2))
