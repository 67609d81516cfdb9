"""From the embeddings of short windows to speakers: agglomerative clustering, then Viterbi resegmentation.

Ward's method first gives too many clusters. For a few rounds, clusters are then merged while they seem to be one
person, and each window moves to the nearest centroid, which is far more reliable than any one window.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster import hierarchy

from voxseal_biometrics.decoding import MAX_CHANNELS
from voxseal_biometrics.diarization.tracks import SECONDS, Track
from voxseal_biometrics.model import Model
from voxseal_biometrics.projection import SCALE, Matrix

MAX_SPEAKERS = 50

_SAMPLE = 4000
"""Ward's method compares every window with every other, so it is given this many, evenly spread."""
_CLUSTER_SECONDS, _MAX_CLUSTERS = 2.5, 3 * MAX_SPEAKERS
_MIN_SECONDS, _ASIDE_SECONDS, _ASIDE_SHARE = 1.5, 4, 0.1
_NOISE_SECONDS = 2
"""A mean over this much speech is half the speaker and half the words that were said."""
_SAME_SPEAKER = 1.5
"""As a multiple of the cosine at the model's threshold, which allows for another day and microphone."""
_NEARLY = 0.8
_OTHER_SIDE = 0.25
"""What being on different sides of a call takes from a cosine."""
_ROUNDS = 6

Labels = NDArray[np.intp]

NON_SPEECH = -1

_CHANGE_IN_PAUSE, _CHANGE_IN_SPEECH, _CHANGE_WHEN_LOUD = 0.3, 0.3, 1.0
"""What a change of speaker costs, in cosines summed over chunks. People change where it is quiet."""


@dataclass(frozen=True, repr=False)
class Clusters:
    """Windows or clusters of them, one in each row."""

    directions: Matrix
    sides: Matrix
    """The share of each that comes from each side of a call."""
    seconds: Matrix

    @classmethod
    def of(cls, tracks: Sequence[Track], model: Model) -> "Clusters":
        return cls(
            np.vstack([model.projection.directions(track.utterances) for track in tracks]),
            np.array(
                [np.arange(MAX_CHANNELS) == track.side for track in tracks for _ in track.utterances], float
            ),
            np.concatenate([_own_seconds(track) for track in tracks]),
        )

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Clusters":
        return Clusters(self.directions[rows], self.sides[rows], self.seconds[rows])

    def centroids(self, labels: Labels) -> "Clusters":
        """The mean of each label that occurs, in order."""
        labels = np.unique(labels, return_inverse=True)[1]
        seconds = np.bincount(labels, self.seconds).astype(np.float64)
        shares = sparse.csr_array((self.seconds / seconds[labels], (labels, np.arange(len(self)))))
        return Clusters(np.asarray(shares @ self.directions), np.asarray(shares @ self.sides), seconds)

    def cosines(self, other: "Clusters") -> Matrix:
        lengths = np.outer(*(np.linalg.norm(clusters.directions, axis=1) for clusters in (self, other)))
        return np.asarray(self.directions @ other.directions.T / lengths - _OTHER_SIDE * self._apart(other))

    def similarity(self) -> Matrix:
        """The cosines that the clusters would have with each other if each were very long."""
        reliability = np.sqrt(self.seconds / (self.seconds + _NOISE_SECONDS))
        return np.asarray(self.cosines(self) / np.outer(reliability, reliability))

    def _apart(self, other: "Clusters") -> Matrix:
        return self.sides @ (1 - np.eye(MAX_CHANNELS)) @ other.sides.T


def find_speakers(windows: Clusters, model: Model, count: int | None) -> Clusters:
    """Each speaker's mean. There are `count` of them if that is given and there is speech enough."""
    fewest, most = count or 1, count or MAX_SPEAKERS
    threshold = _SAME_SPEAKER * model.threshold / SCALE
    clusters = _initial_clusters(windows[:: -(-len(windows) // _SAMPLE)], fewest)
    for _ in range(_ROUNDS):
        clusters = _pruned(_agglomerated(clusters, threshold, fewest), threshold, fewest)
        clusters = _reassigned(windows, clusters, fewest)
    while len(clusters) > most:
        clusters = _reassigned(windows, _merged(clusters, -_ward_cost(clusters)), fewest)
    return clusters


def resegment(track: Track, cosines: Matrix) -> NDArray[np.intp]:
    """Who speaks in each chunk: a column of `cosines`, which has a row for each window, or NON_SPEECH."""
    scores, weights = np.zeros((len(track.loudness), cosines.shape[1])), np.zeros(len(track.loudness))
    for (first, stop), cosine in zip(track.windows, cosines, strict=True):
        # A window says most about its middle.
        weight = np.hanning(stop - first + 2)[1:-1]
        scores[first:stop] += np.outer(weight, cosine)
        weights[first:stop] += weight
    covered = np.flatnonzero(weights)
    costs = _CHANGE_IN_SPEECH + _CHANGE_WHEN_LOUD * np.sqrt(track.loudness[covered].clip(max=1))
    costs[1:][np.diff(covered) > 1] = _CHANGE_IN_PAUSE
    speakers = np.full(len(track.loudness), NON_SPEECH)
    speakers[covered] = _viterbi(scores[covered] / weights[covered, None], costs)
    return speakers


def _viterbi(scores: Matrix, costs: NDArray[np.floating]) -> NDArray[np.intp]:
    """Viterbi's algorithm, where changing to any other column on entering a row costs the same."""
    totals = scores.copy()
    for row in range(1, len(scores)):
        totals[row] += np.maximum(totals[row - 1], totals[row - 1].max() - costs[row])
    path: NDArray[np.intp] = totals.argmax(axis=1)
    for row in range(len(scores) - 1, 0, -1):
        if totals[row - 1, path[row]] >= totals[row - 1, path[row - 1]] - costs[row]:
            path[row - 1] = path[row]
    return path


def _own_seconds(track: Track) -> Matrix:
    """Each window's share of the time, since they overlap."""
    cover = np.zeros(len(track.loudness))
    for first, stop in track.windows:
        cover[first:stop] += 1
    return np.array([SECONDS * (1 / cover[first:stop]).sum() for first, stop in track.windows])


def _initial_clusters(windows: Clusters, fewest: int) -> Clusters:
    if len(windows) == 1:
        return windows
    count = int(np.clip(windows.seconds.sum() / _CLUSTER_SECONDS, 2 * fewest, _MAX_CLUSTERS))
    tree = hierarchy.ward(np.c_[windows.directions, windows.sides])
    return windows.centroids(hierarchy.fcluster(tree, count, "maxclust").astype(np.intp))


def _agglomerated(clusters: Clusters, threshold: float, fewest: int) -> Clusters:
    while len(clusters) > fewest:
        similarity = clusters.similarity()
        if np.triu(similarity, 1).max() < threshold:
            break
        clusters = _merged(clusters, similarity)
    return clusters


def _merged(clusters: Clusters, affinity: Matrix) -> Clusters:
    """With the pair of the highest affinity merged."""
    first, second = np.triu_indices(len(clusters), 1)
    best, labels = affinity[first, second].argmax(), np.arange(len(clusters))
    labels[second[best]] = first[best]
    return clusters.centroids(labels)


def _ward_cost(clusters: Clusters) -> Matrix:
    """How much worse the windows would fit if two clusters were one. A stray noise goes before a person does."""
    weights = clusters.seconds * np.linalg.norm(clusters.directions, axis=1)
    return np.asarray((1 - clusters.cosines(clusters)) / np.add.outer(1 / weights, 1 / weights))


def _pruned(clusters: Clusters, threshold: float, fewest: int) -> Clusters:
    """Without clusters too short to tell from a noise, and those that far longer ones nearly account for."""
    similarity, kept = clusters.similarity(), clusters.seconds >= _MIN_SECONDS
    for cluster, seconds in enumerate(clusters.seconds):
        longer = np.flatnonzero(clusters.seconds > 3 * seconds)
        pair = longer[similarity[cluster, longer].argsort()[-2:]]
        # Someone's asides and laughs differ from the rest of their speech, and are a small part of it.
        aside = seconds < np.maximum(_ASIDE_SECONDS, _ASIDE_SHARE * clusters.seconds[pair])
        kept[cluster] &= not (aside & (similarity[cluster, pair] >= _NEARLY * threshold)).any()
        if len(pair) == 2:  # Windows that straddle a change between two people.
            kept[cluster] &= (
                similarity[cluster, pair].sum() / np.sqrt(2 + 2 * similarity[*pair]) < _NEARLY * threshold
            )
    kept[np.lexsort((clusters.seconds, kept))[-fewest:]] = True
    return clusters[kept]


def _reassigned(windows: Clusters, clusters: Clusters, fewest: int) -> Clusters:
    moved = windows.centroids(windows.cosines(clusters).argmax(axis=1))
    return moved if len(moved) >= fewest else clusters
