"""A search on shares names whom a plain search names, and its result says nothing more."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from testkit.circuits import Parties, QuickParties
from voxseal_node.mpc import searching
from voxseal_node.mpc.sharing import ABSENT, PRIME

FIVE, NINE = Parties(5, 1), Parties(9, 2)
THRESHOLD = 9000

MEMBERS = st.tuples(
    st.sampled_from([-20_000, -1, -1, -1, 0, 20_000]),
    st.integers(0, 12_000),
    st.sets(st.integers(0, 4)) | st.just(set()),
)
"""How far the score is above the threshold, the threshold, and which keepers lack the share."""


def search(parties, points, thresholds, block):
    results = parties.run(lambda party, index: searching.search(party, points[index], thresholds, block))
    result = parties.open([own.result for own in results])
    assert ABSENT not in result
    return result.astype(np.int64), results[0].scored


def search_among(parties, members, passing, block):
    scores = np.full(members, THRESHOLD - 1)
    scores[passing] += 1
    return search(parties, parties.share(scores), np.full(members, THRESHOLD), block)[0]


@settings(max_examples=60)
@given(st.sampled_from([FIVE, FIVE, NINE]), st.lists(MEMBERS, max_size=6), st.integers(2, 7))
@example(FIVE, [], 2)
@example(FIVE, [(0, 9, {0, 1}), (0, 9, {2})], 2)
@example(NINE, [(0, 9, {0, 1, 2}), (-1, 9, set()), (0, 9, {2, 3})], 2)
def test_a_search_names_the_only_member_who_passes_and_whose_score_opens(parties, members, block):
    thresholds = np.array([threshold for _, threshold, _ in members], np.int64)
    points = (
        parties.share(thresholds + [above for above, *_ in members]) if members else np.zeros((9, 0), "<u2")
    )
    for position, (*_, lacking) in enumerate(members):
        points[list(lacking), position] = ABSENT
    opens = [len(lacking) <= parties.degree for *_, lacking in members]
    passing = [position for position, (above, *_) in enumerate(members) if above >= 0 and opens[position]]
    result, scored = search(parties, points, thresholds, block)
    assert searching.position_in(result, block) == (passing[0] if len(passing) == 1 else None)
    assert scored.tolist() == opens


@pytest.mark.parametrize("parties", [FIVE, NINE], ids=["five", "nine"])
@pytest.mark.parametrize("block", [3, 7])
def test_every_position_is_found_and_none_or_several_are_nobody(parties, block):
    for passing in ([], *([position] for position in range(7)), [0, 1], [2, 3], [0, 3, 6], list(range(7))):
        found = searching.position_in(search_among(parties, 7, passing, block), block)
        assert found == (passing[0] if len(passing) == 1 else None)


def test_a_count_that_wraps_around_the_field_to_one_is_nobody_and_a_position_past_it_is_found():
    members, block = PRIME + 1, 4000
    parties = QuickParties(5, 1, widest=28 * block)
    for passing, expected in ((slice(None), None), ([PRIME], PRIME)):
        assert searching.position_in(search_among(parties, members, passing, block), block) == expected


@pytest.mark.parametrize("passing", [[], [1, 2]])
def test_the_result_for_nobody_is_noise_in_every_value(passing):
    results = np.array([search_among(Parties(5, 1), 3, passing, 3) for _ in range(6)])
    assert all(len(set(column)) > 3 for column in results.T)
    assert all(len(set(row)) > 3 for row in results)


@pytest.mark.parametrize("members", [10, 100, 5000])
def test_the_raised_threshold_holds_the_rate_for_normal_scores(members):
    threshold, scores = 3.09023, np.random.default_rng(0).standard_normal((2000, members), np.float32)
    assert 0.004 < np.mean(scores.max(axis=1) >= searching.search_threshold(threshold, members)) < 0.017


def test_a_small_gallery_never_lowers_the_threshold():
    assert searching.search_threshold(9000, 1) == searching.search_threshold(9000, 10) == 9000
