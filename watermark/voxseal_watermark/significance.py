"""The test. It assumes nothing about the suspect, only that its answers do not depend on the coins.

The answers become one whole-number lean for each pair, without a look at the coins. The statistic is the sum
of each lean times its coin. Given the leans, the null distribution is that of independent fair signs, which
is counted here in whole numbers: nothing is approximated or sampled.
"""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from voxseal_watermark.pairing import PAIRS, PANEL, Coins

Leans = NDArray[np.int64]
"""For each of PAIRS, how much more alike the suspect finds the two than it finds either and the rest."""

MAX_LEAN = 100
_NO_DIFFERENCE = 1e-9
"""Of the similarities' size. Anything less is rounding."""


def leans_of(similarities: NDArray[np.float64]) -> Leans:
    """From one similarity for each of PAIRS. NaN, for a pair that was never answered, leans neither way."""
    answered = np.isfinite(similarities)
    members = (np.eye(PANEL)[PAIRS[0]] + np.eye(PANEL)[PAIRS[1]])[answered]
    known = similarities[answered] / (np.abs(similarities[answered]).max(initial=0) or 1)
    # A trigger that makes every score high or low says nothing about any one pair.
    residuals = np.zeros(len(similarities))
    residuals[answered] = known - members @ np.linalg.lstsq(members, known)[0]
    # One wild pair must not take all the weight.
    full = max(float(np.quantile(np.abs(residuals), 0.9)), _NO_DIFFERENCE)
    return np.rint(np.clip(residuals / full, -1, 1) * MAX_LEAN).astype(np.int64)


class Null:
    """How the coins of someone who had no part in the suspect would fare against these leans."""

    def __init__(self, leans: Leans) -> None:
        self.leans = leans
        # ways[k] counts the tosses under which the leans that disagree with their coins weigh k in all.
        ways = np.zeros(int(np.abs(leans).sum()) + 1, object)
        ways[0] = 1
        for weight in np.abs(leans):
            ways[weight:] = ways[weight:] + ways[: len(ways) - weight]
        self._at_most = np.cumsum(ways)

    def p_value(self, coins: Coins) -> float:
        """The share of all tosses that agree with the leans at least as well as `coins` do."""
        against = np.abs(self.leans)[self.leans * coins < 0].sum()
        return float(self._at_most[against] / self._at_most[-1])


def each_beside_the_others(leans: Leans, tosses: Mapping[str, Coins]) -> dict[str, float]:
    """Everyone's p-value, once the share of the likeliest other party is taken out of the leans.

    In an average of two copies, each fingerprint is most of the other's noise. The test stays exact, because
    whom to take out, and how much, is decided without the coins of the one who is being tested.
    """

    @cache
    def without(other: str | None) -> Null:
        if other is None:
            return Null(leans)
        return Null(leans_of(leans - np.mean(leans * tosses[other]) * tosses[other]))

    likeliest = sorted(tosses, key=lambda party: -int(leans @ tosses[party]))
    return {
        party: without(next((other for other in likeliest if other != party), None)).p_value(coins)
        for party, coins in tosses.items()
    }
