"""The watermark's key bits, and the closed-form update of the last layer's weights that encodes them.

There is one bit for each pair of triggers in a set: +1 if the two attract, and -1 if they repel. The bits come
from a key and from a seed that nobody knew when the key and the triggers were committed to.

Each trigger already shifts an embedding in a direction of its own. The update remixes those shifts, as little as
it can, until those of an attracting pair have a positive cosine and those of a repelling pair a negative one. No
shift grows, and the shift that all triggers share loses more than attraction adds, so the mark is no backdoor.
"""

import hmac
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxseal_watermark.triggers import Triggers

SET_SIZE = 16
"""The number of triggers that are tested together."""
PAIRS = np.triu_indices(SET_SIZE, 1)

KeyBits = NDArray[np.int64]
"""+1 or -1 for each of PAIRS."""
Matrix = NDArray[np.float64]

_TARGET_COSINE = 0.17
"""Between two shifts. Sixteen vectors cannot reach it for every key, so the nearest Gram matrix is used."""
_LENGTH_KEPT = 0.95
_COMMON_SHIFT_REMOVED = 0.7
_RIDGE = 0.05


def derive_key(key: bytes, purpose: str) -> bytes:
    """32 bytes that reveal nothing about `key`, or about the bytes for any other purpose.

    Existing marks depend on this prefix and on every caller's `purpose`, so none of them may change.
    """
    return hmac.digest(key, f"voxseal watermark 1: {purpose}".encode(), "sha256")


def derive_key_bits(key: bytes, seed: str, licensee: str = "") -> KeyBits:
    """The owner's bits, or one licensee's fingerprint."""
    stream = np.frombuffer(derive_key(key, f"pairing {seed} {licensee}".lower()), np.uint8)
    return 2 * np.unpackbits(stream, count=len(PAIRS[0])).astype(np.int64) - 1


def as_matrix(values: NDArray[np.number]) -> Matrix:
    """One value for each of PAIRS, as a symmetric matrix with a zero diagonal."""
    upper = np.zeros((SET_SIZE, SET_SIZE))
    upper[PAIRS] = values
    return upper + upper.T


@dataclass(frozen=True, repr=False)
class TriggerSet:
    """Sixteen triggers, and what must be known of the unmarked model to encode any key bits with them."""

    triggers: Triggers
    detectors: Matrix
    """(SET_SIZE, the layer's inputs): each row gives 1 for its own trigger, and about 0 for anything else."""
    shifts: Matrix
    """(SET_SIZE, the layer's outputs): each trigger's output, less the set's mean."""
    common_shift: Matrix
    """That mean, less the output for clean speech."""
    gram: Matrix
    """(SET_SIZE, SET_SIZE): the inner products of the shifts, in the embeddings that the model serves."""

    def weight_update(self, bits: KeyBits) -> Matrix:
        """What to add to the last layer's weights to encode `bits`: (outputs, inputs)."""
        cosines = _matrix_power(np.eye(SET_SIZE) + _TARGET_COSINE * as_matrix(bits), 1)
        lengths = _LENGTH_KEPT * np.sqrt(self.gram.diagonal() / cosines.diagonal())
        # Without a ridge, a shift that the others nearly span would be amplified along with its noise.
        ridge = _RIDGE * self.gram.diagonal().mean() * np.eye(SET_SIZE)
        current, target = self.gram + ridge, cosines * np.outer(lengths, lengths) + ridge
        # Of all the linear maps that turn `current` into `target`, the symmetric one moves the shifts least.
        root, inverse_root = _matrix_power(current, 0.5), _matrix_power(current, -0.5)
        mix = inverse_root @ _matrix_power(root @ target @ root, 0.5) @ inverse_root
        moves = (mix - np.eye(SET_SIZE)) @ self.shifts - _COMMON_SHIFT_REMOVED * self.common_shift
        return np.asarray(moves.T @ self.detectors)


def _matrix_power(symmetric: Matrix, exponent: float) -> Matrix:
    """Negative eigenvalues are taken as zero."""
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric)
    return np.asarray(eigenvectors * np.maximum(eigenvalues, 1e-30) ** exponent @ eigenvectors.T)
