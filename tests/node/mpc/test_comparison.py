"""The comparison on shares decides as the plain one does, for every score that the field can hold."""

import numpy as np
import pytest

from testkit.circuits import Parties, QuickParties
from voxseal_node.mpc.comparison import BITS, WIDEST_OPENING, compare
from voxseal_node.mpc.sharing import MAX_SCORE, PRIME

SCORES = np.arange(-MAX_SCORE, MAX_SCORE + 1)
USUAL = 9801
THRESHOLDS = [-MAX_SCORE, -USUAL, 0, 1, USUAL, MAX_SCORE, MAX_SCORE + 1, 2**32 - 1]
EXTREMES = {
    **{str(mask): (mask, (), mask) for mask in (0, 14, 15, PRIME - 1, PRIME, 2**BITS - 1)},
    "a zero square": (2**BITS - 1, (15,), 2**BITS - 1),
    "two zero squares": (2**BITS - 1, (0, 15), 2**15 - 1),
    "a zero square and a zero spare": (2**BITS - 1, (3, BITS), 2**BITS - 9),
}
"""The bits that are drawn, the values that are zero instead, and the mask that results."""
COMMITTEES = {"five": (5, 1), "nine": (9, 2)}
BLOCK = 2048


@pytest.fixture(scope="module", params=COMMITTEES)
def quick(request):
    return QuickParties(*COMMITTEES[request.param], widest=28 * BLOCK)


@pytest.fixture(params=COMMITTEES)
def parties(request):
    return Parties(*COMMITTEES[request.param])


def decide(parties, scores, thresholds, drawn=None):
    points, thresholds = parties.share(scores), np.broadcast_to(thresholds, len(scores))
    results = parties.run(lambda party, index: compare(party, points[index], thresholds), drawn)
    assert all(own.scored.all() for own in results)
    return parties.open([own.passed for own in results])


def assert_plain_under(extreme, parties, scores, thresholds):
    bits, zeros, mask = EXTREMES[extreme]
    signs = np.r_[bits >> np.arange(BITS) & 1, 1] * 2 - 1
    signs[list(zeros)] = 0
    drawn = signs[:, None] * np.random.default_rng(0).integers(1, MAX_SCORE + 1, (BITS + 1, len(scores)))
    assert np.array_equal(decide(parties, scores, thresholds, drawn), scores >= thresholds)
    assert np.array_equal(parties.opened[1][: len(scores)], (scores + mask) % PRIME)


def in_blocks(scores):
    return np.split(scores, range(BLOCK, len(scores), BLOCK))


@pytest.mark.parametrize("threshold", [0, USUAL, MAX_SCORE])
def test_every_score_under_random_masks(quick, threshold):
    for scores in in_blocks(SCORES):
        drawn = np.random.default_rng([threshold, scores[0] % PRIME]).integers(
            0, PRIME, (BITS + 1, len(scores))
        )
        assert np.array_equal(decide(quick, scores, threshold, drawn), scores >= threshold)


@pytest.mark.parametrize("extreme", list(EXTREMES)[:-1])
def test_every_score_under_an_extreme_mask(quick, extreme):
    for scores in in_blocks(SCORES):
        assert_plain_under(extreme, quick, scores, USUAL)


def test_the_scores_near_each_threshold_and_each_end_under_every_kind_of_mask(parties):
    near = [-16, -15, -14, -1, 0, 1, 14, 15, 16]
    pairs = [
        (at + step, threshold) for threshold in THRESHOLDS for at in (threshold, MAX_SCORE) for step in near
    ]
    scores, thresholds = np.array(pairs).T
    scores = (scores + MAX_SCORE) % PRIME - MAX_SCORE
    assert np.array_equal(decide(parties, scores, thresholds), scores >= thresholds)
    for extreme in EXTREMES:
        assert_plain_under(extreme, parties, scores, thresholds)


def test_a_score_takes_four_openings():
    parties = Parties(5, 1)
    decide(parties, np.array([0]), USUAL, np.arange(1, BITS + 2)[:, None])
    assert [len(values) for values in parties.opened] == [WIDEST_OPENING, 9, 14, 6]
