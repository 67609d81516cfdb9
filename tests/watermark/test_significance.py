from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from voxseal_watermark.key_bits import PAIRS, SET_SIZE, derive_key_bits
from voxseal_watermark.significance import NullDistribution, extract_soft_bits, tracing_p_values

COUNT = len(PAIRS[0])


@given(st.lists(st.integers(-100, 100), min_size=1, max_size=7))
def test_a_p_value_is_the_share_of_all_bit_strings_that_do_as_well(soft_bits):
    candidates = np.array(list(product((1, -1), repeat=len(soft_bits))))
    null, totals = NullDistribution(np.array(soft_bits)), candidates @ soft_bits
    assert [null.p_value(bits) for bits in candidates] == [np.mean(totals >= total) for total in totals]


@pytest.mark.parametrize("wrong", [0, 1, 30, 60])
def test_equal_soft_bits_give_the_binomial_tail_however_far_out(wrong):
    bits = np.where(np.arange(COUNT) < wrong, -1, 1)
    assert NullDistribution(np.full(COUNT, 7)).p_value(bits) == pytest.approx(
        binom.cdf(wrong, COUNT, 0.5), rel=1e-9, abs=0
    )


def test_a_claimant_who_fits_a_suspect_to_one_seed_gets_uniform_p_values_from_others():
    null = NullDistribution(extract_soft_bits(derive_key_bits(b"key", "the hoped-for seed").astype(float)))
    assert null.p_value(derive_key_bits(b"key", "the hoped-for seed")) < 1e-30
    p_values = np.sort([null.p_value(derive_key_bits(b"key", f"seed {n}")) for n in range(4000)])
    assert np.abs(p_values - np.linspace(0, 1, 4000)).max() < 0.03


def test_key_seed_and_licensee_each_change_the_key_bits_but_letter_case_does_not():
    candidates = [
        derive_key_bits(b"a", "0x1"),
        derive_key_bits(b"b", "0x1"),
        derive_key_bits(b"a", "0x2"),
        derive_key_bits(b"a", "0x1", "0xAb"),
    ]
    assert np.abs(np.triu(np.inner(candidates, candidates), 1)).max() < COUNT / 3
    assert np.array_equal(candidates[3], derive_key_bits(b"a", "0x1", "0xaB"))


@pytest.mark.parametrize("similarity", [0, 0.7, 1e90, np.nan])
def test_a_suspect_that_says_the_same_of_every_pair_gives_p_of_one(similarity):
    assert (
        NullDistribution(extract_soft_bits(np.full(COUNT, float(similarity)))).p_value(
            derive_key_bits(b"key", "seed")
        )
        == 1
    )


def test_soft_bits_ignore_scale_offset_and_a_trigger_that_scores_high_with_everything():
    random = np.random.default_rng(0)
    similarities, popularity = random.normal(size=COUNT), random.normal(size=SET_SIZE)
    distorted = 40 * similarities + 3 + 90 * (popularity[PAIRS[0]] + popularity[PAIRS[1]])
    assert np.array_equal(extract_soft_bits(distorted), extract_soft_bits(similarities))


def test_two_who_average_are_both_found_and_the_innocent_stay_uniform():
    fingerprints = {str(n): derive_key_bits(b"key", "seed", str(n)) for n in range(3002)}
    noise = np.random.default_rng(0).normal(scale=0.4, size=COUNT)
    soft_bits = extract_soft_bits((fingerprints["0"] + fingerprints["1"]) / 2 + noise)
    first, second, *innocent = tracing_p_values(soft_bits, fingerprints).values()
    assert max(first, second) < 1e-13 < NullDistribution(soft_bits).p_value(fingerprints["0"])
    assert np.abs(np.sort(innocent) - np.linspace(0, 1, 3000)).max() < 0.03
