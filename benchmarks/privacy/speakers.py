"""Real voices from the `train` split, as the integers that keepers share."""

from typing import NamedTuple

import numpy as np

from testkit.corpus import manifest_rows, voice
from testkit.environment import SPEECH
from voxseal_biometrics.model import Model
from voxseal_node.mpc.sharing import Integers, round_threshold, round_vector

HOLDERS, PROBES_EACH = 25, 11
CHANCE_COSINE = 0.15
"""Three standard deviations, for the median of three random directions in 196 dimensions."""


class Speakers(NamedTuple):
    templates: Integers
    """The holders', which are the secret."""
    probes: Integers
    """For each holder, of their other recordings."""
    strangers: Integers
    """Templates of other people, which anyone could make."""
    threshold: int


def train_speakers(model: Model) -> Speakers:
    readers = sorted({row["speaker"] for row in manifest_rows("read/ls", "train")})
    holders = [name for name in readers if len(voice(name).probes) >= PROBES_EACH][:HOLDERS]
    others = [row["path"] for row in manifest_rows("cohort", "train") if row["speaker"] not in holders]
    return Speakers(
        np.array([round_vector(model.template(voice(name).enrollment)) for name in holders]),
        np.array([[round_vector(model.embed(clip)) for clip in voice(name).probes] for name in holders]),
        np.array([round_vector(model.template([SPEECH / path])) for path in others]),
        round_threshold(model.threshold, model.dimension),
    )


def cosines(estimates, templates):
    """Of each row. An estimate of zero has 0."""
    lengths = np.linalg.norm(estimates, axis=-1) * np.linalg.norm(templates, axis=-1)
    return np.sum(estimates * templates, axis=-1) / np.maximum(lengths, 1e-9)


def median_cosine(estimates, templates) -> float:
    """Random guesses give less than CHANCE_COSINE."""
    return abs(float(np.median(cosines(np.array(estimates), templates))))
