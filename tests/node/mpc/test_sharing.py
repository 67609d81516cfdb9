import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from voxseal_node.mpc import sharing

DIMENSIONS = st.sampled_from([1, 2, 192, 256, 512])


@st.composite
def vector_pairs(draw):
    values = arrays(np.float64, draw(DIMENSIONS), elements=st.floats(-1, 1, width=32))
    first, second = (v / np.linalg.norm(v) if v.any() else v for v in (draw(values), draw(values)))
    return first, draw(st.sampled_from([second, first, -first]))


def points_for(template, probe, degree=1, keepers=5):
    templates = sharing.share_template(template, degree=degree, keepers=keepers)
    probes = sharing.share_probe(probe, degree=degree, keepers=keepers)
    return dict(enumerate(map(sharing.score_point, templates, probes)))


def plain(template, probe):
    return int(sharing.round_vector(template) @ sharing.round_vector(probe))


@given(vector_pairs(), st.sampled_from([(1, 5), (2, 9), (3, 13)]))
def test_the_score_on_shares_is_the_plain_score_of_the_rounded_vectors(pair, committee):
    assert sharing.open_score(points_for(*pair, *committee), degree=committee[0]) == plain(*pair)


@pytest.mark.parametrize("dimension", [1, 64, 192, 193, 256, 512])
def test_the_vectors_that_rounding_lengthens_most_do_not_wrap_around(dimension):
    scale = sharing.scale(dimension)
    # As many coordinates as possible sit just past a half, so that every one of them rounds up.
    low = max(np.floor(scale / np.sqrt(dimension) - 0.501), 0) + 0.501
    worst = np.full(dimension, low)
    worst[: int((scale**2 - worst @ worst) // (2 * low + 1))] += 1
    worst /= scale
    assert np.linalg.norm(worst) <= 1
    assert sharing.open_score(points_for(worst, worst), degree=1) == plain(worst, worst) > 0.98 * scale**2
    assert sharing.open_score(points_for(worst, -worst), degree=1) == -plain(worst, worst)


@pytest.mark.parametrize("vector", [np.full(192, 0.1), np.full(192, np.nan), np.full(192, np.inf)])
def test_a_vector_that_could_wrap_around_is_refused(vector):
    with pytest.raises(ValueError, match="wrap around"):
        sharing.share_template(vector, degree=1, keepers=5)


@given(vector_pairs(), st.integers(0, 4), st.integers(0, 4), st.integers(1, sharing.PRIME - 1))
def test_five_points_correct_one_liar_and_four_detect_one(pair, liar, absent, lie):
    points = points_for(*pair)
    points[liar] = (points[liar] + lie) % sharing.PRIME
    assert sharing.open_score(points, degree=1) == plain(*pair)
    del points[absent]
    assert sharing.open_score(points, degree=1) == (plain(*pair) if absent == liar else None)


def test_three_honest_points_open_nothing():
    points = points_for([1.0], [1.0])
    assert sharing.open_score({index: points[index] for index in (0, 2, 4)}, degree=1) is None


def test_one_keepers_share_and_point_are_uniform_whatever_the_vectors():
    zero = np.zeros(512)
    shares = b"".join(sharing.share_template(zero, degree=1, keepers=5)[0] for _ in range(8))
    # With an all-zero template share, only the sharing of zero can hide the point.
    points = [
        sharing.score_point(bytes(2), sharing.share_probe([0.0], degree=1, keepers=5)[0]) for _ in range(4096)
    ]
    for values in (np.frombuffer(shares, "<u2"), points):
        counts, _ = np.histogram(values, bins=8, range=(0, sharing.PRIME))
        assert counts.min() > 350  # 512 are expected, with a deviation of 21.


def test_decisions_on_shares_equal_plain_decisions_on_real_speech(campplus, alice, mallory):
    template = campplus.template(alice.enrollment)
    threshold = sharing.round_threshold(campplus.threshold, campplus.dimension)
    decisions = []
    for probe in map(campplus.embed, alice.probes[:5] + mallory.probes[:5]):
        score = sharing.open_score(points_for(template, probe), degree=1)
        assert score == plain(template, probe)
        assert score / sharing.scale(campplus.dimension) ** 2 == pytest.approx(template @ probe, abs=0.01)
        decisions.append(score >= threshold)
    assert any(decisions[:5]) and not any(decisions[5:])
