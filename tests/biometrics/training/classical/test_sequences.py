from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.biometrics.training.synthetic_speakers import WIDTH, spoken
from voxseal_biometrics.training.classical.sequences import Dtw, Hmm, dtw_distances
from voxseal_biometrics.training.components import RunConfig


def by_the_recurrence(first, second):
    @cache
    def cost(row, column):
        if row < 0 or column < 0:
            return 0 if row == column else np.inf
        step = np.linalg.norm(first[row] - second[column])
        return min(
            cost(row - 1, column) + step, cost(row, column - 1) + step, cost(row - 1, column - 1) + 2 * step
        )

    return cost(len(first) - 1, len(second) - 1) / (len(first) + len(second))


@settings(max_examples=25)
@given(st.lists(st.integers(1, 8), min_size=2, max_size=4), st.integers(0, 999))
def test_warping_many_probes_at_once_follows_the_textbook_recurrence(lengths, seed):
    rng = np.random.default_rng(seed)
    reference, *probes = [rng.normal(size=(length, 2)) for length in lengths]
    expected = [by_the_recurrence(reference, probe) for probe in probes]
    np.testing.assert_allclose(dtw_distances(reference, probes), expected)


def test_speaking_slowly_costs_nothing():
    frames = spoken(1, "abc").numpy()
    assert dtw_distances(frames, [frames.repeat(np.arange(len(frames)) % 3 + 1, axis=0)]) == pytest.approx(0)


@pytest.mark.parametrize("method", [Dtw, Hmm])
def test_the_same_sounds_in_another_order_score_below_an_impostor_saying_the_phrase(method):
    model = method(WIDTH)
    model.fit([spoken(speaker, "abcd") for speaker in range(10)], list("0123456789"), RunConfig())
    template = model.enroll([spoken(50, "abcd", take) for take in (1, 2)])
    slow, stranger, backwards = model.score(
        [template], [spoken(50, "aabccd"), spoken(51, "abcd"), spoken(50, "dcba")]
    )[0]
    assert slow > stranger > backwards


def test_baum_welch_moves_an_even_split_to_the_true_states_and_durations():
    model = Hmm(1, states=3, relevance=1, components=1)
    phrase = torch.tensor([-5.0] * 5 + [0] * 20 + [5] * 10)[:, None]
    learned = model.enroll(
        list(phrase + 0.3 * torch.randn(6, 35, 1, generator=torch.Generator().manual_seed(0)))
    )
    np.testing.assert_allclose(learned.means_[:, 0], [-5, 0, 5], atol=0.15)
    np.testing.assert_allclose(learned.transmat_, [[0.8, 0.2, 0], [0, 0.95, 0.05], [0, 0, 1]], atol=0.03)
