"""From short windows of speech to the people who spoke them.

Windows are first cut into too many groups. Groups are then joined while they sound like one person, and each
window moves to the group that suits it, for a few rounds. A group's mean says far more than a window.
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
"""The first cut compares every window with every other, so it is made on this many, evenly spread."""
_GROUP_SECONDS, _MAX_GROUPS = 2.5, 3 * MAX_SPEAKERS
_MIN_SECONDS, _ASIDE_SECONDS, _ASIDE_SHARE = 1.5, 4, 0.1
_NOISE_SECONDS = 2
"""A mean over this much speech is half voice and half the accident of what was said."""
_ONE_PERSON = 1.5
"""As a multiple of the cosine at the model's threshold, which allows for another day and microphone."""
_NEARLY = 0.8
_OTHER_SIDE = 0.25
"""What being on different sides of a call takes from a cosine."""
_ROUNDS = 6

Labels = NDArray[np.intp]


@dataclass(frozen=True, repr=False)
class Sounds:
    """Windows or groups of them, one in each row."""

    directions: Matrix
    sides: Matrix
    """The share of each that was heard on each side of a call."""
    seconds: Matrix

    @classmethod
    def of(cls, tracks: Sequence[Track], model: Model) -> "Sounds":
        return cls(
            np.vstack([model.projection.directions(track.voices) for track in tracks]),
            np.array(
                [np.arange(MAX_CHANNELS) == track.side for track in tracks for _ in track.voices], float
            ),
            np.concatenate([_own_seconds(track) for track in tracks]),
        )

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Sounds":
        return Sounds(self.directions[rows], self.sides[rows], self.seconds[rows])

    def grouped(self, labels: Labels) -> "Sounds":
        """The mean of each label that occurs, in order."""
        labels = np.unique(labels, return_inverse=True)[1]
        seconds = np.bincount(labels, self.seconds).astype(np.float64)
        shares = sparse.csr_array((self.seconds / seconds[labels], (labels, np.arange(len(self)))))
        return Sounds(np.asarray(shares @ self.directions), np.asarray(shares @ self.sides), seconds)

    def cosines(self, other: "Sounds") -> Matrix:
        lengths = np.outer(*(np.linalg.norm(sounds.directions, axis=1) for sounds in (self, other)))
        return np.asarray(self.directions @ other.directions.T / lengths - _OTHER_SIDE * self._apart(other))

    def likeness(self) -> Matrix:
        """The cosines that the groups would have with each other if each were very long."""
        sureness = np.sqrt(self.seconds / (self.seconds + _NOISE_SECONDS))
        return np.asarray(self.cosines(self) / np.outer(sureness, sureness))

    def _apart(self, other: "Sounds") -> Matrix:
        return self.sides @ (1 - np.eye(MAX_CHANNELS)) @ other.sides.T


def find_speakers(windows: Sounds, model: Model, count: int | None) -> Sounds:
    """Each speaker's mean. There are `count` of them if that is given and there is speech enough."""
    fewest, most = count or 1, count or MAX_SPEAKERS
    least = _ONE_PERSON * model.threshold / SCALE
    groups = _first_cut(windows[:: -(-len(windows) // _SAMPLE)], fewest)
    for _ in range(_ROUNDS):
        groups = _without_scraps(_joined(groups, least, fewest), least, fewest)
        groups = _regrouped(windows, groups, fewest)
    while len(groups) > most:
        groups = _regrouped(windows, _merged(groups, -_loss(groups)), fewest)
    return groups


def _own_seconds(track: Track) -> Matrix:
    """Each window's share of the time, since they overlap."""
    cover = np.zeros(len(track.loudness))
    for first, stop in track.windows:
        cover[first:stop] += 1
    return np.array([SECONDS * (1 / cover[first:stop]).sum() for first, stop in track.windows])


def _first_cut(windows: Sounds, fewest: int) -> Sounds:
    if len(windows) == 1:
        return windows
    count = int(np.clip(windows.seconds.sum() / _GROUP_SECONDS, 2 * fewest, _MAX_GROUPS))
    tree = hierarchy.ward(np.c_[windows.directions, windows.sides])
    return windows.grouped(hierarchy.fcluster(tree, count, "maxclust").astype(np.intp))


def _joined(groups: Sounds, least: float, fewest: int) -> Sounds:
    while len(groups) > fewest:
        likeness = groups.likeness()
        if np.triu(likeness, 1).max() < least:
            break
        groups = _merged(groups, likeness)
    return groups


def _merged(groups: Sounds, merit: Matrix) -> Sounds:
    """With the pair of the highest merit as one."""
    first, second = np.triu_indices(len(groups), 1)
    best, labels = merit[first, second].argmax(), np.arange(len(groups))
    labels[second[best]] = first[best]
    return groups.grouped(labels)


def _loss(groups: Sounds) -> Matrix:
    """How much worse the windows would fit if two groups were one. A stray noise goes before a person does."""
    weights = groups.seconds * np.linalg.norm(groups.directions, axis=1)
    return np.asarray((1 - groups.cosines(groups)) / np.add.outer(1 / weights, 1 / weights))


def _without_scraps(groups: Sounds, least: float, fewest: int) -> Sounds:
    """Without groups too short to tell from a noise, and those that far longer ones nearly account for."""
    likeness, kept = groups.likeness(), groups.seconds >= _MIN_SECONDS
    for group, seconds in enumerate(groups.seconds):
        longer = np.flatnonzero(groups.seconds > 3 * seconds)
        pair = longer[likeness[group, longer].argsort()[-2:]]
        # Someone's asides and laughs differ from the rest of their speech, and are a small part of it.
        aside = seconds < np.maximum(_ASIDE_SECONDS, _ASIDE_SHARE * groups.seconds[pair])
        kept[group] &= not (aside & (likeness[group, pair] >= _NEARLY * least)).any()
        if len(pair) == 2:  # Windows that straddle a change between two people.
            kept[group] &= likeness[group, pair].sum() / np.sqrt(2 + 2 * likeness[*pair]) < _NEARLY * least
    kept[np.lexsort((groups.seconds, kept))[-fewest:]] = True
    return groups[kept]


def _regrouped(windows: Sounds, groups: Sounds, fewest: int) -> Sounds:
    moved = windows.grouped(windows.cosines(groups).argmax(axis=1))
    return moved if len(moved) >= fewest else groups
