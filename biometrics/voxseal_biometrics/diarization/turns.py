"""Who speaks at each moment of a track, given how well each of its windows suits each speaker."""

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.diarization.tracks import Track
from voxseal_biometrics.projection import Matrix

NOBODY = -1

_CHANGE_IN_PAUSE, _CHANGE_IN_SPEECH, _CHANGE_WHEN_LOUD = 0.3, 0.3, 1.0
"""What a change of speaker costs, in cosines summed over chunks. People change where it is quiet."""


def speakers_over(track: Track, cosines: Matrix) -> NDArray[np.intp]:
    """For each chunk, a column of `cosines` or NOBODY."""
    scores, weights = np.zeros((len(track.loudness), cosines.shape[1])), np.zeros(len(track.loudness))
    for (first, stop), cosine in zip(track.windows, cosines, strict=True):
        # A window says most about its middle.
        weight = np.hanning(stop - first + 2)[1:-1]
        scores[first:stop] += np.outer(weight, cosine)
        weights[first:stop] += weight
    heard = np.flatnonzero(weights)
    costs = _CHANGE_IN_SPEECH + _CHANGE_WHEN_LOUD * np.sqrt(track.loudness[heard].clip(max=1))
    costs[1:][np.diff(heard) > 1] = _CHANGE_IN_PAUSE
    speakers = np.full(len(track.loudness), NOBODY)
    speakers[heard] = _best_path(scores[heard] / weights[heard, None], costs)
    return speakers


def _best_path(scores: Matrix, costs: NDArray[np.floating]) -> NDArray[np.intp]:
    """Viterbi's algorithm, where changing to any other column on entering a row costs the same."""
    totals = scores.copy()
    for row in range(1, len(scores)):
        totals[row] += np.maximum(totals[row - 1], totals[row - 1].max() - costs[row])
    path: NDArray[np.intp] = totals.argmax(axis=1)
    for row in range(len(scores) - 1, 0, -1):
        if totals[row - 1, path[row]] >= totals[row - 1, path[row - 1]] - costs[row]:
            path[row - 1] = path[row]
    return path
