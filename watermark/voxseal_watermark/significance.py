"""The hypothesis test. Its only assumption is that an innocent suspect's responses are independent of the key bits.

The responses become one integer soft bit for each pair of triggers, without any use of the key bits. The statistic
is the correlation of the two. Given the soft bits, its null distribution is that of independent fair signs, which
is counted here in integers: nothing is approximated or sampled.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from voxseal_watermark.key_bits import PAIRS, SET_SIZE, KeyBits

SoftBits = NDArray[np.int64]
"""The bits as read from a suspect, one for each of PAIRS. The sign is the bit, and the size is the confidence."""

SIGNIFICANCE_LEVEL = 1e-6
"""The corrected p-value at or below which a mark counts as found."""
MAX_SOFT_BIT = 100
_ROUNDING = 1e-9
"""Relative to the largest similarity. A smaller difference is no evidence."""


def extract_soft_bits(similarities: NDArray[np.float64]) -> SoftBits:
    """From one similarity for each of PAIRS. A NaN, for a pair with no response, gives a soft bit of zero."""
    known = np.isfinite(similarities)
    members = (np.eye(SET_SIZE)[PAIRS[0]] + np.eye(SET_SIZE)[PAIRS[1]])[known]
    scaled = similarities[known] / (np.abs(similarities[known]).max(initial=0) or 1)
    # A trigger that makes every score high or low says nothing about any one pair.
    residuals = np.zeros(len(similarities))
    residuals[known] = scaled - members @ np.linalg.lstsq(members, scaled)[0]
    # Clipping keeps one outlier from taking all the weight.
    limit = max(float(np.quantile(np.abs(residuals), 0.9)), _ROUNDING)
    return np.rint(np.clip(residuals / limit, -1, 1) * MAX_SOFT_BIT).astype(np.int64)


class NullDistribution:
    """How well key bits that are independent of the suspect would agree with these soft bits."""

    def __init__(self, soft_bits: SoftBits) -> None:
        self._soft_bits = soft_bits
        # counts[k] is the number of bit strings under which the soft bits that disagree weigh k in all.
        counts = np.zeros(int(np.abs(soft_bits).sum()) + 1, object)
        counts[0] = 1
        for weight in np.abs(soft_bits):
            counts[weight:] = counts[weight:] + counts[: len(counts) - weight]
        self._cumulative = np.cumsum(counts)

    def p_value(self, bits: KeyBits) -> float:
        """The share of all bit strings that agree with the soft bits at least as well as `bits` do."""
        disagreement = np.abs(self._soft_bits)[self._soft_bits * bits < 0].sum()
        return float(self._cumulative[disagreement] / self._cumulative[-1])


def tracing_p_values(soft_bits: SoftBits, fingerprints: Mapping[str, KeyBits]) -> dict[str, float]:
    """Each licensee's p-value, after the likeliest other licensee's fingerprint is subtracted.

    When two collude by averaging their copies, each fingerprint is most of the other's noise. The test stays
    exact, because whom to subtract, and how much, is decided without the bits of the one who is being tested.
    """

    @cache
    def without(other: str | None) -> NullDistribution:
        if other is None:
            return NullDistribution(soft_bits)
        bits = fingerprints[other]
        return NullDistribution(extract_soft_bits(soft_bits - np.mean(soft_bits * bits) * bits))

    likeliest = sorted(fingerprints, key=lambda licensee: -int(soft_bits @ fingerprints[licensee]))
    return {
        licensee: without(next((other for other in likeliest if other != licensee), None)).p_value(bits)
        for licensee, bits in fingerprints.items()
    }
