"""Folds channel compensation and score calibration into the two vectors.

Keepers can only take an inner product. With `t` and `p` the whitened unit directions of the two voices, the
vectors are laid out so that theirs is

    SCALE * (t . p - template's offset - probe's offset - a term for conditions that both share)

An offset is linear in the direction, which charges for a voice that resembles many others, and in the
recording's qualities. Two calls, or two noisy rooms, sound alike whoever speaks: hence the last term.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from biometrics.pack import Tensors
from biometrics.voice import Voice

Matrix = NDArray[np.float64]

QUALITIES = 3
SHARED = slice(1, None)
"""The qualities that count when both sides have them."""
EXTRA_COORDINATES = 4
SCALE = 0.76
"""Leaves room inside the unit ball for the offsets of all but the oddest recordings."""
_ANCHOR = 1 / 3
"""The constant that the other vector's offset is multiplied by. This size spends the least of the norm."""
_MAX_NORM = 1 - 1e-6


def qualities(voices: Sequence[Voice]) -> Matrix:
    """Length, narrowness and noisiness, each near zero on average and held to the range that is fitted."""
    seconds, narrowband, contrast = np.array([(v.seconds, v.narrowband, v.contrast) for v in voices]).T
    return np.stack([np.log(seconds.clip(1, 16) / 3), narrowband - 0.5, (22 - contrast.clip(12, 30)) / 20], 1)


@dataclass(frozen=True)
class Projection:
    centre: Matrix
    whitening: Matrix
    """Symmetric. Shrinks the directions in which one person's recordings differ."""
    crowding: Matrix
    """The offset's weights on the direction."""
    template_weights: Matrix
    probe_weights: Matrix
    shared_weights: Matrix
    agreement_weights: Matrix
    """The least cosine between two clips of one person, as weights on `pair_qualities`."""
    speakers: Matrix
    """How many people it was fitted to, which is its weight when it is refitted."""

    @classmethod
    def neutral(cls, width: int) -> "Projection":
        """The plain cosine of embeddings with `width` coordinates."""
        zeros = map(np.zeros, (width, QUALITIES, QUALITIES, QUALITIES - 1, QUALITIES + 2, 1))
        return cls(np.zeros(width), np.eye(width), *zeros)

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Projection":
        return cls(**{name: value.astype(np.float64) for name, value in tensors.items()})

    def tensors(self) -> Tensors:
        return {name: np.ascontiguousarray(value, np.float32) for name, value in vars(self).items()}

    def directions(self, voices: Sequence[Voice]) -> Matrix:
        # einsum stays on this thread, where BLAS would wake a pool for so small a product.
        centred = np.array([voice.embedding for voice in voices]) - self.centre
        whitened = np.einsum("ni,ij->nj", centred, self.whitening)
        return np.asarray(whitened / np.linalg.norm(whitened, axis=1, keepdims=True))

    def templates(self, voices: Sequence[Voice]) -> NDArray[np.float32]:
        direction, offset, shared = self._parts(voices, self.template_weights)
        return _inside_unit_ball(np.c_[direction, -offset / _ANCHOR, np.full_like(offset, _ANCHOR), shared])

    def probes(self, voices: Sequence[Voice]) -> NDArray[np.float32]:
        direction, offset, shared = self._parts(voices, self.probe_weights)
        shared *= -np.sign(self.shared_weights)
        return _inside_unit_ball(np.c_[direction, np.full_like(offset, _ANCHOR), -offset / _ANCHOR, shared])

    def agreement(self, voices: Sequence[Voice]) -> Matrix:
        """For each pair of enrollment clips, a number that is negative when they seem to be two people."""
        direction, quality = self.directions(voices), qualities(voices)
        least = pair_qualities(quality[:, None], quality[None]) @ self.agreement_weights
        return np.asarray(np.einsum("ik,jk->ij", direction, direction) - least)

    def _parts(self, voices: Sequence[Voice], weights: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        direction, quality = self.directions(voices), qualities(voices)
        offset = direction @ self.crowding + quality @ weights
        return direction, offset, quality[:, SHARED] * np.sqrt(np.abs(self.shared_weights))


def pair_qualities(first: Matrix, second: Matrix) -> Matrix:
    """The sum of two clips' qualities, whether only one of them is a call, and a constant."""
    both, mismatch = first + second, np.abs(first - second)[..., 1:2]
    return np.concatenate([both, mismatch, np.ones_like(mismatch)], axis=-1)


def _inside_unit_ball(vectors: Matrix) -> NDArray[np.float32]:
    """Shrinking a vector moves its scores towards zero, and so never turns a reject into an accept."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * np.minimum(np.sqrt(SCALE), _MAX_NORM / norms), np.float32)
