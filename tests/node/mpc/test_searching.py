from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from voxseal_node.mpc import searching, sharing
from voxseal_node.mpc.searching import ABSENT, UNDECODED, SearchShare
from voxseal_node.mpc.share_matrix import ShareMatrix
from voxseal_node.mpc.sharing import PRIME

DIMENSION = 33


def units(seed, count):
    vectors = np.random.default_rng(seed).normal(size=(count, DIMENSION))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def scans(templates, probe, degree, keepers):
    size = {"degree": degree, "keepers": keepers}
    shares, points = [sharing.share_template(template, **size) for template in templates], {}
    for index, sealed in enumerate(searching.share_search(probe, **size)):
        matrix, share = ShareMatrix(DIMENSION), SearchShare.read(sealed, index, **size)
        matrix.put(np.arange(len(shares)), [own[index] for own in shares])
        points[index] = searching.masked(matrix.products(share.probe, len(shares)), share, index)
    return points


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([(1, 5), (1, 6), (2, 9)]), st.integers(1, 9), st.data())
def test_scores_are_the_plain_ones_whichever_t_keepers_lie_about_each_member(seed, committee, members, data):
    (degree, keepers), (probe, *templates) = committee, units(seed, members + 1)
    points = scans(templates, probe, degree, keepers)
    for member in range(members):
        for liar in data.draw(st.sets(st.integers(0, keepers - 1), max_size=degree)):
            points[liar][member] = data.draw(st.sampled_from([0, 1, PRIME, ABSENT]))
    plain = [sharing.round_vector(template) @ sharing.round_vector(probe) for template in templates]
    assert searching.open_scores(points, degree=degree).tolist() == plain


def test_four_points_with_one_wrong_or_absent_give_no_score_for_that_member_alone():
    probe, *templates = units(0, 4)
    points = scans(templates, probe, 1, 5)
    del points[2]
    points[0][0], points[4][2] = ABSENT, (int(points[4][2]) + 1) % PRIME
    assert (searching.open_scores(points, degree=1) == UNDECODED).tolist() == [True, False, True]


def test_what_a_keeper_cannot_predict_of_its_peers_points_is_uniform():
    """It knows the score and its own point, which leaves one degree of freedom: the seed that it lacks."""
    size, zeros = {"degree": 1, "keepers": 5}, np.zeros(20_000, np.uint16)
    shares = [
        SearchShare.read(s, p, **size) for p, s in enumerate(searching.share_search(units(0, 1)[0], **size))
    ]
    for curious, peer in combinations(range(5), 2):
        assert (curious,) not in shares[curious].seeds
        unknown = shares[peer]._replace(seeds={(curious,): shares[peer].seeds[curious,]})
        assert chisquare(np.bincount(searching.masked(zeros, unknown, peer) // 4096)).pvalue > 1e-9


@pytest.mark.parametrize("element", [32_760, 32_761, 65_535])
def test_a_scan_is_exact_at_the_largest_elements_and_across_pages(element):
    matrix, rows = ShareMatrix(512), np.array([0, 2**18 - 1, 2**18, 2**18 + 2])
    share = np.full(512, element, "<u2").tobytes()
    matrix.put(rows, [share] * 4)
    matrix.wipe(rows[:1])
    products = matrix.products(np.full(512, 32_760, "<u2").tobytes(), 2**18 + 3)
    assert np.flatnonzero(products).tolist() == rows[1:].tolist()
    assert set(products[rows[1:]].tolist()) == {512 * element * 32_760 % PRIME}


@pytest.mark.parametrize("count", [4096, 4097])
def test_small_and_large_galleries_scan_alike(count):
    shares = np.random.default_rng(0).integers(0, PRIME, (count + 1, 511))
    matrix, (probe, *members) = ShareMatrix(511), (share.astype("<u2").tobytes() for share in shares)
    matrix.put(np.arange(count), members)
    assert np.array_equal(matrix.products(probe, count), shares[1:] @ shares[0] % PRIME)


@pytest.mark.parametrize("members", [10, 100, 5000])
def test_the_raised_threshold_holds_the_rate_for_normal_scores(members):
    threshold, scores = 3.09023, np.random.default_rng(0).standard_normal((2000, members), np.float32)
    assert 0.004 < np.mean(scores.max(axis=1) >= searching.search_threshold(threshold, members)) < 0.017


def test_a_small_gallery_never_lowers_the_threshold():
    assert searching.search_threshold(9000, 1) == searching.search_threshold(9000, 10) == 9000
