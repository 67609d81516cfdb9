import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from testkit.circuits import Parties
from voxseal_node.mpc import sharing

DIMENSIONS = st.sampled_from([1, 2, 192, 256, 512])


@st.composite
def vector_pairs(draw):
    values = arrays(np.float64, draw(DIMENSIONS), elements=st.floats(-1, 1, width=32))
    first, second = (v / np.linalg.norm(v) if v.any() else v for v in (draw(values), draw(values)))
    return first, draw(st.sampled_from([second, first, -first]))


def score_on_shares(template, probe, degree=1, keepers=5):
    """The tests open a score, which the product never does."""
    templates = sharing.share_template(template, degree=degree, keepers=keepers)
    probes = sharing.deal(sharing.round_vector(probe), degree, keepers)
    (value,) = Parties(keepers, degree).open(map(sharing.inner_product, templates, probes)).tolist()
    return value if value <= sharing.MAX_SCORE else value - sharing.PRIME


def plain(template, probe):
    return int(sharing.round_vector(template) @ sharing.round_vector(probe))


@given(vector_pairs(), st.sampled_from([(1, 5), (2, 9), (3, 13)]))
def test_the_score_on_shares_is_the_plain_score_of_the_rounded_vectors(pair, committee):
    assert score_on_shares(*pair, *committee) == plain(*pair)


@pytest.mark.parametrize("dimension", [1, 64, 192, 193, 256, 512])
def test_the_vectors_that_rounding_lengthens_most_do_not_wrap_around(dimension):
    scale = sharing.scale(dimension)
    # As many coordinates as possible sit just past a half, so that every one of them rounds up.
    low = max(np.floor(scale / np.sqrt(dimension) - 0.501), 0) + 0.501
    worst = np.full(dimension, low)
    worst[: int((scale**2 - worst @ worst) // (2 * low + 1))] += 1
    worst /= scale
    assert np.linalg.norm(worst) <= 1
    assert score_on_shares(worst, worst) == plain(worst, worst) > 0.98 * scale**2
    assert score_on_shares(worst, -worst) == -plain(worst, worst)


@pytest.mark.parametrize("vector", [np.full(192, 0.1), np.full(192, np.nan), np.full(192, np.inf)])
def test_a_vector_that_could_wrap_around_is_refused(vector):
    with pytest.raises(ValueError, match="wrap around"):
        sharing.share_template(vector, degree=1, keepers=5)


def test_one_keepers_share_is_uniform_whatever_the_template():
    shares = b"".join(sharing.share_template(np.zeros(512), degree=1, keepers=5)[0] for _ in range(8))
    counts, _ = np.histogram(np.frombuffer(shares, "<u2"), bins=8, range=(0, sharing.PRIME))
    assert counts.min() > 350  # 512 are expected, with a deviation of 21.


def test_scores_on_shares_are_the_plain_ones_on_real_speech(campplus, alice, mallory):
    template = campplus.template(alice.enrollment)
    threshold = sharing.round_threshold(campplus.threshold, campplus.dimension)
    decisions = []
    for probe in map(campplus.embed, alice.probes[:5] + mallory.probes[:5]):
        score = score_on_shares(template, probe)
        assert score == plain(template, probe)
        assert score / sharing.scale(campplus.dimension) ** 2 == pytest.approx(template @ probe, abs=0.01)
        decisions.append(score >= threshold)
    assert any(decisions[:5]) and not any(decisions[5:])
