from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from voxseal_watermark.pairing import PAIRS, PANEL, toss
from voxseal_watermark.significance import Null, each_beside_the_others, leans_of

COUNT = len(PAIRS[0])


@given(st.lists(st.integers(-100, 100), min_size=1, max_size=7))
def test_a_p_value_is_the_share_of_all_tosses_that_do_as_well(leans):
    tosses = np.array(list(product((1, -1), repeat=len(leans))))
    null, totals = Null(np.array(leans)), tosses @ leans
    assert [null.p_value(coins) for coins in tosses] == [np.mean(totals >= total) for total in totals]


@pytest.mark.parametrize("wrong", [0, 1, 30, 60])
def test_equal_leans_give_the_binomial_tail_however_far_out(wrong):
    coins = np.where(np.arange(COUNT) < wrong, -1, 1)
    assert Null(np.full(COUNT, 7)).p_value(coins) == pytest.approx(
        binom.cdf(wrong, COUNT, 0.5), rel=1e-9, abs=0
    )


def test_a_claimant_who_fits_a_suspect_to_one_seed_gets_uniform_p_values_from_others():
    null = Null(leans_of(toss(b"key", "the hoped-for seed").astype(float)))
    assert null.p_value(toss(b"key", "the hoped-for seed")) < 1e-30
    p_values = np.sort([null.p_value(toss(b"key", f"seed {n}")) for n in range(4000)])
    assert np.abs(p_values - np.linspace(0, 1, 4000)).max() < 0.03


def test_key_seed_and_licensee_each_change_the_coins_but_letter_case_does_not():
    tosses = [toss(b"a", "0x1"), toss(b"b", "0x1"), toss(b"a", "0x2"), toss(b"a", "0x1", "0xAb")]
    assert np.abs(np.triu(np.inner(tosses, tosses), 1)).max() < COUNT / 3
    assert np.array_equal(tosses[3], toss(b"a", "0x1", "0xaB"))


@pytest.mark.parametrize("similarity", [0, 0.7, 1e90, np.nan])
def test_a_suspect_that_says_the_same_of_every_pair_gives_p_of_one(similarity):
    assert Null(leans_of(np.full(COUNT, float(similarity)))).p_value(toss(b"key", "seed")) == 1


def test_leans_ignore_scale_offset_and_a_trigger_that_scores_high_with_everything():
    random = np.random.default_rng(0)
    similarities, popularity = random.normal(size=COUNT), random.normal(size=PANEL)
    distorted = 40 * similarities + 3 + 90 * (popularity[PAIRS[0]] + popularity[PAIRS[1]])
    assert np.array_equal(leans_of(distorted), leans_of(similarities))


def test_two_who_average_are_both_found_and_the_innocent_stay_uniform():
    tosses = {str(n): toss(b"key", "seed", str(n)) for n in range(3002)}
    noise = np.random.default_rng(0).normal(scale=0.4, size=COUNT)
    leans = leans_of((tosses["0"] + tosses["1"]) / 2 + noise)
    first, second, *innocent = each_beside_the_others(leans, tosses).values()
    assert max(first, second) < 1e-13 < Null(leans).p_value(tosses["0"])
    assert np.abs(np.sort(innocent) - np.linspace(0, 1, 3000)).max() < 0.03
