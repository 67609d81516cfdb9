"""Folds channel compensation and score calibration into the two vectors.

Keepers can only take an inner product. With `t` and `p` the whitened unit directions of the two voices, the
vectors are laid out so that theirs is

    SCALE * (t . p - template's offset - probe's offset - a term for conditions that both share)

An offset is linear in the direction, which charges for a voice that resembles many others, and in the
recording's qualities. Two calls, or two noisy rooms, sound alike whoever speaks: hence the last term.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.pack import Pack, Tensors
from voxseal_biometrics.voice import Voice
from voxseal_errors import InputError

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
_RATIO_ROOM = 0.9
"""The squared length of the longest vector that PLDA is scaled to, so that others too are rarely shrunk."""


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

    @staticmethod
    def from_tensors(tensors: Tensors) -> "Projection":
        kind = LikelihoodRatio if "curvature" in tensors else Projection
        return kind(**{name: value.astype(np.float64) for name, value in tensors.items()})

    @staticmethod
    def of(pack: Pack) -> "Projection":
        """Tried on one voice, since a pack's hashes say only that its files are as its maker left them."""
        tensors = pack.projection()
        with suppress(LookupError, TypeError, ValueError), np.errstate(all="ignore"):
            if all(value.dtype.kind == "f" and np.isfinite(value).all() for value in tensors.values()):
                projection = Projection.from_tensors(tensors)
                voices = [Voice(np.linspace(1, 2, len(projection.centre), dtype=np.float32), 3, 0, 20)] * 2
                projection.agreement(voices)
                vectors = np.stack([projection.templates(voices), projection.probes(voices)])
                if vectors.shape == (2, 2, pack.dimension) and np.isfinite(vectors).all():
                    return projection
        raise InputError(
            f"the projection of {pack.folder} gives no vector of {pack.dimension} numbers; get the pack again"
        )

    def tensors(self) -> Tensors:
        return {name: np.ascontiguousarray(value, np.float32) for name, value in vars(self).items()}

    def directions(self, voices: Sequence[Voice]) -> Matrix:
        # einsum stays on this thread, where BLAS would wake a pool for so small a product.
        embeddings = np.array([voice.embedding for voice in voices])
        if embeddings.shape[1:] != self.centre.shape:
            raise InputError("the model's projection does not fit its encoder; get the pack again")
        centred = embeddings - self.centre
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


@dataclass(frozen=True)
class LikelihoodRatio(Projection):
    """PLDA. Its log-likelihood ratio is t . p less a quadratic in each, and those become the two offsets.

    Here `whitening` leads to PLDA's axes, lengths are kept, and qualities count for nothing, so that the inner
    product is the ratio itself on another scale.
    """

    curvature: Matrix
    """The offset's weights on the squares of the coordinates."""
    constant: Matrix

    def terms(self, embeddings: Matrix) -> tuple[Matrix, Matrix]:
        """Each embedding's coordinates, and its offset."""
        centred = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True) - self.centre
        coordinates = np.einsum("ni,ij->nj", centred, self.whitening)
        return coordinates, np.square(coordinates) @ self.curvature + self.constant

    def scaled_to(self, voices: Sequence[Voice]) -> "LikelihoodRatio":
        """The same order of scores, with offsets about zero and these voices well inside the unit ball."""
        coordinates, offsets, _ = self._parts(voices, self.probe_weights)
        linear, quadratic = np.square(coordinates).sum(1), np.square((offsets - offsets.mean()) / _ANCHOR)
        # Scaling the scores by k makes a squared length k * linear + k^2 * quadratic + the anchor's.
        room = _RATIO_ROOM / SCALE - _ANCHOR**2
        factor = (2 * room / (linear + np.sqrt(linear**2 + 4 * quadratic * room))).min()
        constant = (self.constant - offsets.mean()) * factor
        return replace(self, whitening=self.whitening * np.sqrt(factor), constant=constant)

    def _parts(self, voices: Sequence[Voice], weights: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        embeddings = np.array([voice.embedding for voice in voices], np.float64)
        return *self.terms(embeddings), np.zeros((len(voices), QUALITIES - 1))


def pair_qualities(first: Matrix, second: Matrix) -> Matrix:
    """The sum of two clips' qualities, whether only one of them is a call, and a constant."""
    both, mismatch = first + second, np.abs(first - second)[..., 1:2]
    return np.concatenate([both, mismatch, np.ones_like(mismatch)], axis=-1)


def _inside_unit_ball(vectors: Matrix) -> NDArray[np.float32]:
    """Shrinking a vector moves its scores towards zero, and so never turns a reject into an accept."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * np.minimum(np.sqrt(SCALE), _MAX_NORM / norms), np.float32)
