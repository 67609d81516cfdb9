from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare

from testkit.circuits import Parties
from voxseal_node.mpc import decoding
from voxseal_node.mpc.prss import SECRET, Prss

COMMITTEES = [(5, 1), (6, 1), (9, 2), (13, 3)]


def is_uniform(values):
    return chisquare(np.bincount(values // 4096, minlength=16)).pvalue > 1e-9


@pytest.mark.parametrize(("keepers", "degree"), COMMITTEES)
def test_random_shares_have_degree_t_and_hide_the_dealers_value(keepers, degree):
    parties = Parties(keepers, degree)
    shares = [parties.prss(index).random(b"label", 9).tolist() for index in range(keepers)]
    values = Prss(parties.seeds, SECRET).random(b"label", 9).tolist()
    basis = {index: np.array(shares[index]) for index in range(degree + 1)}
    assert decoding.interpolate(basis, range(SECRET, keepers)).tolist() == [values, *shares]


@pytest.mark.parametrize(("keepers", "degree"), COMMITTEES)
def test_shares_of_zero_have_the_whole_degree_2t(keepers, degree):
    parties = Parties(keepers, degree)
    shares = [parties.prss(index).zeros(b"label", 9) for index in range(keepers)]
    assert parties.open(shares).tolist() == [0] * 9
    assert decoding.interpolate(dict(enumerate(shares[: 2 * degree])), [SECRET]).any()


def test_what_a_keeper_cannot_predict_of_its_peers_shares_is_uniform():
    parties = Parties(5, 1)
    for curious, peer in combinations(range(5), 2):
        unknown = Prss({(curious,): parties.seeds[curious,]}, peer)
        assert is_uniform(unknown.random(b"one", 20_000)) and is_uniform(unknown.zeros(b"two", 20_000))
