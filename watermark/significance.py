"""The test. It assumes nothing about the suspect, only that its answers do not depend on the coins.

The answers become one whole-number lean for each pair, without a look at the coins. The statistic is the sum
of each lean times its coin. Given the leans, the null distribution is that of independent fair signs, which
is counted here in whole numbers: nothing is approximated or sampled.
"""

import numpy as np
from numpy.typing import NDArray

from watermark.pairing import PAIRS, PANEL, Coins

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
