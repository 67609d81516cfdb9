"""The secret pairing: for each two triggers of a panel, a fair coin that says whether they attract or repel.

Coins come from a key and a seed that nobody knew when the key and the triggers were committed to.
"""

import hmac

import numpy as np
from numpy.typing import NDArray

PANEL = 16
"""Triggers that are tested together."""
PAIRS = np.triu_indices(PANEL, 1)

Coins = NDArray[np.int64]
"""+1 or -1 for each of PAIRS."""


def derive(key: bytes, purpose: str) -> bytes:
    """32 bytes that say nothing about `key`, or about those for any other purpose."""
    return hmac.digest(key, f"voxseal watermark 1: {purpose}".encode(), "sha256")


def toss(key: bytes, seed: str, licensee: str = "") -> Coins:
    """The owner's pairing, or one licensee's."""
    stream = np.frombuffer(derive(key, f"pairing {seed} {licensee}".lower()), np.uint8)
    return 2 * np.unpackbits(stream, count=len(PAIRS[0])).astype(np.int64) - 1


def as_matrix(values: NDArray[np.number]) -> NDArray[np.float64]:
    """One value for each of PAIRS, as a symmetric matrix with an empty diagonal."""
    upper = np.zeros((PANEL, PANEL))
    upper[PAIRS] = values
    return upper + upper.T
