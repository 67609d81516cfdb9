import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voxseal_biometrics.calibration.conditions import Speaker
from voxseal_biometrics.calibration.thresholds import Trials, lowest_threshold
from voxseal_errors import InputError

PEOPLE = np.arange(40)
PROBE_SPEAKERS = PEOPLE.repeat(5)
IMPOSTOR = PEOPLE[:, None] != PROBE_SPEAKERS
CHILDREN = (PEOPLE < 8)[:, None] & (PROBE_SPEAKERS < 8)
ALIKE = [Speaker(())] * 40
MIXED = [Speaker(("children",))] * 8 + [Speaker(("adults",))] * 32


def trials(seed, raised=0):
    scores = np.random.default_rng(seed).normal(0, 0.1, IMPOSTOR.shape) + raised
    return Trials(
        "clean", "clean", np.where(IMPOSTOR, scores, 0.9).astype(np.float32), PEOPLE, PROBE_SPEAKERS
    )


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0.01, 0.1))
def test_the_worst_condition_is_held_to_the_rate_with_a_margin_and_no_more(seed, rate):
    worst = trials(seed, raised=0.1)
    threshold = lowest_threshold(ALIKE, [trials(seed + 1), worst], rate)
    assert 0.5 * rate < np.mean(worst.scores[IMPOSTOR] >= threshold) < 0.95 * rate


def test_a_small_group_whose_members_sound_alike_is_held_to_the_rate():
    condition = trials(0, raised=0.15 * CHILDREN)
    accepted = condition.scores >= lowest_threshold(MIXED, [condition], 0.01)
    assert 0 < accepted[CHILDREN & IMPOSTOR].mean() <= 0.01


def test_a_group_that_is_confused_under_one_condition_only_is_not_averaged_away():
    conditions = [
        trials(0, raised=0.3 * CHILDREN),
        *(trials(seed, raised=-0.2 * CHILDREN) for seed in range(1, 40)),
    ]
    accepted = conditions[0].scores >= lowest_threshold(MIXED, conditions, 0.05)
    assert accepted[CHILDREN & IMPOSTOR].mean() < 0.25


def test_a_rate_that_the_trials_cannot_show_is_refused():
    with pytest.raises(InputError, match=r"takes 30,000 impostor trials.*gives 7,800"):
        lowest_threshold(ALIKE, [trials(0)], 0.0001)
