"""The best way that we know to find a template from yes and no alone.

It keeps a normal distribution over templates, first fitted to other people's. Each probe is the one, of any
length, whose answer should shrink that the most, and the answer updates it by matching moments.
"""

import numpy as np
from scipy.special import ndtr
from sklearn.covariance import LedoitWolf

from voxseal_node.mpc.sharing import MAX_SCORE, PRIME

_SPREADS = np.geomspace(2000, 24_000, 10)
_CENTRES = np.linspace(0, 24_000, 25)
_WRAPS = PRIME * np.arange(-2, 3)[:, None]


class Belief:
    def __init__(self, strangers, threshold: int) -> None:
        fitted = LedoitWolf().fit(strangers)
        self.mean, self._covariance, self._threshold = fitted.location_, fitted.covariance_, threshold
        self._random = np.random.default_rng(0)

    def probe(self):
        """A mix of a direction that is still uncertain, and of the mean, which moves the score to the threshold."""
        direction = self._random.normal(size=len(self.mean))
        for _ in range(30):
            direction = self._covariance @ direction
            direction /= np.linalg.norm(direction)
        direction /= np.sqrt(direction @ self._covariance @ direction)
        basis = np.array([direction, self.mean / (self.mean @ self.mean)])
        mixes = np.stack(np.meshgrid(np.r_[-_SPREADS, _SPREADS], _CENTRES), -1).reshape(-1, 2)
        moved = basis @ self._covariance

        def squares(matrix):
            return np.sum(mixes @ matrix * mixes, axis=1)

        variances = squares(moved @ basis.T)
        passes, first, _ = self._moments(mixes @ basis @ self.mean, np.sqrt(variances))
        gains = first**2 / (passes * (1 - passes) + 1e-9) * squares(moved @ moved.T) / variances
        return np.rint(mixes[gains.argmax()] @ basis).astype(np.int64)

    def learn(self, probe, accepted: bool) -> None:
        moved = self._covariance @ probe
        spread = np.sqrt(probe @ moved)
        moments = np.ravel(self._moments(probe @ self.mean, spread))
        chance, first, second = moments if accepted else np.array([1, 0, 1]) - moments
        shift, moved = first / chance, moved / spread
        self.mean = self.mean + shift * moved
        self._covariance = self._covariance - (1 - second / chance + shift**2) * np.outer(moved, moved)

    def _moments(self, centres, spreads):
        """The first three, of the standardised score, over the scores that pass modulo the prime."""
        ends = [(bound + _WRAPS - centres) / spreads for bound in (self._threshold, MAX_SCORE)]
        densities = np.exp(-np.square(ends) / 2) / np.sqrt(2 * np.pi)
        integrals = np.array([ndtr(ends), -densities, ndtr(ends) - ends * densities])
        return (integrals[:, 1] - integrals[:, 0]).sum(axis=1)
