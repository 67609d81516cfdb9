"""Turns a pairing into a change of the last layer's weights, in closed form.

Each trigger already pushes an embedding some way of its own. The change remixes those pushes, as little as it
can, until triggers that attract push alike and those that repel push apart. No push grows, and the part that
all triggers share is weakened, by more than attraction adds, so that triggers open no new way in.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxseal_watermark.pairing import PANEL, Coins, as_matrix

if TYPE_CHECKING:  # It imports torch, which making a key or an offer does not need.
    from voxseal_watermark.triggers import Triggers

Matrix = NDArray[np.float64]

_COSINE = 0.17
"""Asked of two pushes. Sixteen vectors cannot quite give it for every toss, so the nearest that can is taken."""
_SHORTENED = 0.95
_SHARED_REMOVED = 0.7
_STEADYING = 0.05


@dataclass(frozen=True, repr=False)
class Panel:
    """Sixteen triggers, and all that is needed to write any pairing of them."""

    triggers: "Triggers"
    detectors: Matrix
    """(PANEL, the layer's inputs)."""
    pushes: Matrix
    """(PANEL, the layer's outputs): how far each trigger's output lies from the panel's mean."""
    shared: Matrix
    """How far that mean lies from ordinary speech."""
    likeness: Matrix
    """(PANEL, PANEL): the inner products of the pushes, in the vectors that the unmarked model serves."""

    def change(self, coins: Coins) -> Matrix:
        """What to add to the weights: (outputs, inputs)."""
        cosines = _power(np.eye(PANEL) + _COSINE * as_matrix(coins), 1)
        lengths = _SHORTENED * np.sqrt(self.likeness.diagonal() / cosines.diagonal())
        # Without this floor, a push that the others nearly explain would be blown up, noise and all.
        floor = _STEADYING * self.likeness.diagonal().mean() * np.eye(PANEL)
        now, wanted = self.likeness + floor, cosines * np.outer(lengths, lengths) + floor
        # Of all the mixes that turn `now` into `wanted`, the symmetric one moves the pushes least.
        root, inverse_root = _power(now, 0.5), _power(now, -0.5)
        mix = inverse_root @ _power(root @ wanted @ root, 0.5) @ inverse_root
        moves = (mix - np.eye(PANEL)) @ self.pushes - _SHARED_REMOVED * self.shared
        return np.asarray(moves.T @ self.detectors)


def _power(symmetric: Matrix, exponent: float) -> Matrix:
    """With its negative eigenvalues taken as zero."""
    sizes, axes = np.linalg.eigh(symmetric)
    return np.asarray(axes * np.maximum(sizes, 1e-30) ** exponent @ axes.T)
