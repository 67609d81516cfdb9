"""Folds channel compensation (WCCN) and score calibration into the template and the probe.

Keepers can only take an inner product. With `t` and `p` the two embeddings after centring, whitening and length
normalisation (their directions), the vectors are laid out so that their inner product is

    SCALE * (t . p - template's offset - probe's offset - a term for conditions that both share)

Each offset is the sum of two linear terms. The cohort offset is linear in the direction, and lowers the scores
of a voice that resembles many others, as score normalisation would. The other is linear in the recording's
quality measures. Two calls, or two noisy rooms, sound alike whoever speaks: hence the last term.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.pack import Pack, Tensors
from voxseal_biometrics.utterances import Utterance
from voxseal_errors import InputError

Matrix = NDArray[np.float64]

QUALITY_MEASURES = 3
SHARED = slice(1, None)
"""The quality measures that count when both sides have them."""
EXTRA_COORDINATES = 4
SCALE = 0.76
"""Leaves room inside the unit ball for the offsets of all but the oddest recordings."""
_ANCHOR = 1 / 3
"""The constant that the other vector's offset is multiplied by. This size spends the least of the norm."""
_MAX_NORM = 1 - 1e-6
_PLDA_MAX_SQUARED_NORM = 0.9
"""The squared length of the longest vector that PLDA is scaled to, so that others too are rarely shrunk."""
_STORED_NAMES = {"cohort_weights": "crowding"}
"""The fields that a pack stores under another name."""


def quality_measures(utterances: Sequence[Utterance]) -> Matrix:
    """Duration, bandwidth and noisiness, each near zero on average and held to the range that is fitted."""
    rows = [(each.seconds, each.narrowband, each.dynamic_range) for each in utterances]
    seconds, narrowband, dynamic_range = np.array(rows).T
    noisiness = (22 - dynamic_range.clip(12, 30)) / 20
    return np.stack([np.log(seconds.clip(1, 16) / 3), narrowband - 0.5, noisiness], 1)


@dataclass(frozen=True)
class Projection:
    centre: Matrix
    whitening: Matrix
    """WCCN, as a symmetric matrix. It shrinks the directions in which one person's recordings differ."""
    cohort_weights: Matrix
    """The cohort offset's weights on the direction."""
    template_weights: Matrix
    probe_weights: Matrix
    shared_weights: Matrix
    agreement_weights: Matrix
    """The least cosine between two clips of one person, as weights on `pair_quality_measures`."""
    speakers: Matrix
    """How many people it was fitted to, which is its weight when it is refitted."""

    @classmethod
    def neutral(cls, width: int) -> "Projection":
        """The plain cosine of embeddings with `width` coordinates."""
        count = QUALITY_MEASURES
        zeros = map(np.zeros, (width, count, count, count - 1, count + 2, 1))
        return cls(np.zeros(width), np.eye(width), *zeros)

    @staticmethod
    def from_tensors(tensors: Tensors) -> "Projection":
        kind = LikelihoodRatio if "curvature" in tensors else Projection
        fields = {stored: field for field, stored in _STORED_NAMES.items()}
        return kind(**{fields.get(name, name): value.astype(np.float64) for name, value in tensors.items()})

    @staticmethod
    def of(pack: Pack) -> "Projection":
        """Tried on one utterance, since a pack's hashes say only that its files are as its maker left them."""
        tensors = pack.projection()
        with suppress(LookupError, TypeError, ValueError), np.errstate(all="ignore"):
            if all(value.dtype.kind == "f" and np.isfinite(value).all() for value in tensors.values()):
                projection = Projection.from_tensors(tensors)
                utterances = [
                    Utterance(np.linspace(1, 2, len(projection.centre), dtype=np.float32), 3, 0, 20)
                ] * 2
                projection.agreement(utterances)
                vectors = np.stack([projection.templates(utterances), projection.probes(utterances)])
                if vectors.shape == (2, 2, pack.dimension) and np.isfinite(vectors).all():
                    return projection
        raise InputError(
            f"the projection of {pack.folder} gives no vector of {pack.dimension} numbers; get the pack again"
        )

    def tensors(self) -> Tensors:
        return {
            _STORED_NAMES.get(name, name): np.ascontiguousarray(value, np.float32)
            for name, value in vars(self).items()
        }

    def directions(self, utterances: Sequence[Utterance]) -> Matrix:
        """The embeddings after centring, whitening and length normalisation."""
        # einsum stays on this thread, where BLAS would wake a pool for so small a product.
        embeddings = np.array([each.embedding for each in utterances])
        if embeddings.shape[1:] != self.centre.shape:
            raise InputError("the model's projection does not fit its encoder; get the pack again")
        centred = embeddings - self.centre
        whitened = np.einsum("ni,ij->nj", centred, self.whitening)
        return np.asarray(whitened / np.linalg.norm(whitened, axis=1, keepdims=True))

    def templates(self, utterances: Sequence[Utterance]) -> NDArray[np.float32]:
        direction, offset, shared = self._parts(utterances, self.template_weights)
        return _inside_unit_ball(np.c_[direction, -offset / _ANCHOR, np.full_like(offset, _ANCHOR), shared])

    def probes(self, utterances: Sequence[Utterance]) -> NDArray[np.float32]:
        direction, offset, shared = self._parts(utterances, self.probe_weights)
        shared *= -np.sign(self.shared_weights)
        return _inside_unit_ball(np.c_[direction, np.full_like(offset, _ANCHOR), -offset / _ANCHOR, shared])

    def agreement(self, utterances: Sequence[Utterance]) -> Matrix:
        """For each pair of enrollment clips, a number that is negative when they seem to be two people."""
        direction, quality = self.directions(utterances), quality_measures(utterances)
        least = pair_quality_measures(quality[:, None], quality[None]) @ self.agreement_weights
        return np.asarray(np.einsum("ik,jk->ij", direction, direction) - least)

    def _parts(self, utterances: Sequence[Utterance], weights: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        direction, quality = self.directions(utterances), quality_measures(utterances)
        offset = direction @ self.cohort_weights + quality @ weights
        return direction, offset, quality[:, SHARED] * np.sqrt(np.abs(self.shared_weights))


@dataclass(frozen=True)
class LikelihoodRatio(Projection):
    """PLDA. Its log-likelihood ratio is t . p less a quadratic in each, and those become the two offsets.

    Here `whitening` leads to PLDA's axes, lengths are kept, and quality measures count for nothing, so that the inner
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

    def scaled_to(self, utterances: Sequence[Utterance]) -> "LikelihoodRatio":
        """The same order of scores, with offsets about zero and these utterances well inside the unit ball."""
        coordinates, offsets, _ = self._parts(utterances, self.probe_weights)
        linear, quadratic = np.square(coordinates).sum(1), np.square((offsets - offsets.mean()) / _ANCHOR)
        # Scaling the scores by k makes a squared length k * linear + k^2 * quadratic + the anchor's.
        room = _PLDA_MAX_SQUARED_NORM / SCALE - _ANCHOR**2
        factor = (2 * room / (linear + np.sqrt(linear**2 + 4 * quadratic * room))).min()
        constant = (self.constant - offsets.mean()) * factor
        return replace(self, whitening=self.whitening * np.sqrt(factor), constant=constant)

    def _parts(self, utterances: Sequence[Utterance], weights: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        embeddings = np.array([each.embedding for each in utterances], np.float64)
        return *self.terms(embeddings), np.zeros((len(utterances), QUALITY_MEASURES - 1))


def pair_quality_measures(first: Matrix, second: Matrix) -> Matrix:
    """The sum of two clips' quality measures, whether only one of them is a call, and a constant."""
    both, mismatch = first + second, np.abs(first - second)[..., 1:2]
    return np.concatenate([both, mismatch, np.ones_like(mismatch)], axis=-1)


def _inside_unit_ball(vectors: Matrix) -> NDArray[np.float32]:
    """Shrinking a vector moves its scores towards zero, and so never turns a reject into an accept."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * np.minimum(np.sqrt(SCALE), _MAX_NORM / norms), np.float32)
