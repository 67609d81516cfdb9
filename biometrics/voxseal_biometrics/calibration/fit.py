"""Fits a projection to speakers, starting from another projection that counts as some speakers more."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from voxseal_biometrics.calibration.conditions import Speaker
from voxseal_biometrics.projection import (
    QUALITIES,
    SHARED,
    LikelihoodRatio,
    Matrix,
    Projection,
    pair_qualities,
    qualities,
)
from voxseal_biometrics.voice import Voice

PRIOR_SPEAKERS = 60
"""The most that the starting projection counts for, so that an operator's own speech soon prevails."""
GENUINE_PAIRS_REFUSED = 0.005
"""Counted over degraded pairs from different days. Enrollments, being easier, are refused far less often."""

_BETWEEN_SHARE = 0.2
"""Whitening some of the differences between people too keeps a crowded group from scoring high."""
_CROWDING_AXES = 20
_SHARPNESS = 30
_IMPOSTOR_WEIGHT = 300
_STIFFNESS = 1000
_MAX_IMPOSTOR_TRIALS = 600_000


def fit(speakers: Sequence[Speaker], start: Projection) -> Projection:
    speakers = [speaker for speaker in speakers if speaker.probes]
    projection: Projection
    if isinstance(start, LikelihoodRatio):
        # PLDA has modelled how voices vary already, and its order of scores is kept.
        voices = [voice for own in speakers for voice in (*_all(own.probes), *own.enrollments().values())]
        projection = replace(start.scaled_to(voices), speakers=start.speakers + len(speakers))
    else:
        projection = _with_offsets(speakers, _whitened(speakers, start))
    return replace(projection, agreement_weights=_agreement(speakers, projection, start))


def _share(speakers: Sequence[Speaker], start: Projection) -> float:
    return len(speakers) / (len(speakers) + min(float(start.speakers[0]), PRIOR_SPEAKERS))


def _all(voices: dict[str, list[Voice]]) -> list[Voice]:
    return [voice for heard in voices.values() for voice in heard]


def _whitened(speakers: Sequence[Speaker], start: Projection) -> Projection:
    """Within-speaker whitening, shrunk halfway to none: a few hundred people cannot fix every direction."""
    each = [np.array([v.embedding for v in _all(speaker.probes)], np.float64) for speaker in speakers]
    everyone = np.vstack(each)
    within = np.cov(np.vstack([embeddings - embeddings.mean(0) for embeddings in each]).T)
    scatter = within + _BETWEEN_SHARE * (np.cov(everyone.T) - within)
    scatter = (scatter / scatter.diagonal().mean() + np.eye(len(scatter))) / 2
    share = _share(speakers, start)
    sizes, axes = np.linalg.eigh(share * scatter + (1 - share) * np.linalg.matrix_power(start.whitening, -2))
    centre = share * everyone.mean(0) + (1 - share) * start.centre
    return replace(start, centre=centre, whitening=axes / np.sqrt(sizes) @ axes.T)


def _with_offsets(speakers: Sequence[Speaker], start: Projection) -> Projection:
    """Logistic regression of genuine trials against impostors of the same groups, the hardest there are."""
    templates, owners = _flattened(list(speaker.enrollments().values()) for speaker in speakers)
    probes, talkers = _flattened(_all(speaker.probes) for speaker in speakers)
    enrolled, spoken = start.directions(templates), start.directions(probes)
    rows, columns = _trials(speakers, owners, talkers)
    genuine = owners[rows] == talkers[columns]
    cosines = (enrolled.astype(np.float32) @ spoken.astype(np.float32).T)[rows, columns]

    means = np.array([spoken[talkers == talker].mean(0) for talker in range(len(speakers))])
    axes = np.linalg.svd(means - means.mean(0), full_matrices=False)[2][:_CROWDING_AXES].T
    first, second = qualities(templates)[rows], qualities(probes)[columns]
    crowding = (enrolled @ axes)[rows] + (spoken @ axes)[columns]
    terms = np.c_[crowding, first, second, (first * second)[:, SHARED], np.ones(len(rows))]
    prior = [start.template_weights, start.probe_weights, start.shared_weights]
    scores = cosines - (enrolled @ start.crowding)[rows] - (spoken @ start.crowding)[columns]
    scores -= terms[:, axes.shape[1] : -1] @ np.concatenate(prior)

    signs = np.where(genuine, -_SHARPNESS, _SHARPNESS)
    weights = np.where(genuine, 1 / genuine.sum(), _IMPOSTOR_WEIGHT / (~genuine).sum())
    # A voice's weights rest on few people, and are held back more than those that every clip informs.
    held = np.r_[np.ones(axes.shape[1]), np.full(3 * QUALITIES - 1, 0.1), 0] * _STIFFNESS / len(speakers)

    def loss(change: Matrix) -> tuple[float, Matrix]:
        wrong = signs * (scores - terms @ change)
        slope = 2 * held * change - (weights * signs * expit(wrong)) @ terms
        return float(weights @ np.logaddexp(0, wrong) + held @ change**2), slope

    change = minimize(loss, np.r_[np.zeros(len(held) - 1), 0.5], jac=True, method="L-BFGS-B").x
    along, template, probe, shared = np.split(change[:-1], axes.shape[1] + QUALITIES * np.arange(3))
    return replace(
        start,
        crowding=start.crowding + axes @ along,
        template_weights=start.template_weights + template,
        probe_weights=start.probe_weights + probe,
        shared_weights=start.shared_weights + shared,
        speakers=start.speakers + len(speakers),
    )


def _flattened(voices: Iterable[list[Voice]]) -> tuple[list[Voice], NDArray[np.intp]]:
    """Everyone's voices in one list, and whose each is."""
    each = list(voices)
    return [voice for own in each for voice in own], np.repeat(np.arange(len(each)), list(map(len, each)))


def _trials(
    speakers: Sequence[Speaker], owners: NDArray[np.intp], talkers: NDArray[np.intp]
) -> tuple[NDArray[np.intp], ...]:
    """Every genuine pair of a template and a probe, and a sample of the impostor pairs."""
    kinds = np.unique([repr(sorted(speaker.groups)) for speaker in speakers], return_inverse=True)[1]
    genuine = owners[:, None] == talkers
    impostor = (kinds[owners][:, None] == kinds[talkers]) & ~genuine
    if impostor.sum() < 10 * genuine.sum():  # Nearly everyone is a group of one.
        impostor = ~genuine
    kept = np.random.default_rng(0).random(genuine.shape, np.float32) < _MAX_IMPOSTOR_TRIALS / impostor.sum()
    return np.nonzero(genuine | (impostor & kept))


def _agreement(speakers: Sequence[Speaker], projection: Projection, start: Projection) -> Matrix:
    """What two clips of one person score, given their qualities, less how far below that they rarely fall."""
    cosines, terms = [], []
    for speaker in speakers:
        # The second clip is also taken from among the probes, which may be from another day.
        pairs = [
            *combinations(_all(speaker.enrolled), 2),
            *product(_all(speaker.enrolled), _all(speaker.probes)),
        ]
        if pairs:
            first, second = zip(*pairs, strict=True)
            cosines.append((projection.directions(first) * projection.directions(second)).sum(1))
            terms.append(pair_qualities(qualities(first), qualities(second)))
    cosine, term = np.concatenate(cosines), np.vstack(terms)
    weights = np.linalg.lstsq(term, cosine)[0]
    weights[-1] += np.quantile(cosine - term @ weights, GENUINE_PAIRS_REFUSED)
    share = _share(speakers, start)
    return np.asarray(share * weights + (1 - share) * start.agreement_weights)
