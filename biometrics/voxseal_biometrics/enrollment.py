"""Checks that an enrollment's clips are of one person, since a mixed template would let two people in."""

import numpy as np

from voxseal_biometrics.projection import Matrix
from voxseal_errors import AudioError

MAX_ENROLLMENT_CLIPS = 100


def require_one_person(agreement: Matrix) -> None:
    """Join the clips that agree best, set by set, and refuse if what remains disagrees on average.

    Comparing each clip with all the rest would miss two clips each of two people.
    """
    sets = [[index] for index in range(len(agreement))]
    totals = agreement.copy()
    while len(sets) > 1:
        sizes = np.array([len(clips) for clips in sets])
        means = totals / np.outer(sizes, sizes)
        np.fill_diagonal(means, -np.inf)
        first, second = sorted(np.unravel_index(means.argmax(), means.shape))
        if means[first, second] < 0:
            smallest = min(reversed(sets), key=len)
            odd = ", ".join(str(index + 1) for index in sorted(smallest))
            raise AudioError(
                f"these recordings seem to be of different people (number {odd} against the rest); "
                "enroll with one person's speech only, recorded somewhere quiet"
            )
        sets[first] += sets.pop(second)
        totals[first] += totals[second]
        totals[:, first] += totals[:, second]
        totals = np.delete(np.delete(totals, second, 0), second, 1)
