"""How likely it is that a recording says a phrase, allowing for hesitation. Nothing here knows of Whisper.

A reading is the phrase with a few extra words in it: digits that were already said, or words that are not
digits. Its score is the log-probability that the recording says exactly those words and then ends, less a
penalty for each extra one. The probabilities of all word sequences sum to one, so no recording can score well
for many of them, whatever it recites.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

OTHER, END = 10, 11
"""What can follow besides the digits 0 to 9: any other word, and the end of the recording."""

MAX_REPEATS, MAX_OTHERS = 6, 3
MAX_READINGS = 10
"""Each reading costs one pass of the decoder."""
_REPEAT_PENALTY, _OTHER_PENALTY = 0.3, 0.6
_HEARD, _ENDED = np.log(0.15), np.log(0.5)
"""How likely an extra word must be, and the end."""
_ALLOWED, _ALLOWED_FOR_DOUBT = 5.0, 2.0
"""Clear speech must fit closely, which refuses one wrong digit. Unclear speech gets more room, by its entropy."""
_MOST_ALLOWED = 1.5
"""For each digit. Every reading that passes therefore holds at least e**-9 of the probability of six."""

Words = tuple[int, ...]
Predict = Callable[[Words], NDArray[np.float32]]
"""For n words, n + 1 rows: the log-probabilities of what comes first, and of what follows each word."""


def is_spoken(phrase: Words, predict: Predict) -> bool:
    """Whether some reading scores well enough. The most promising are tried first."""
    lowest = -_MOST_ALLOWED * len(phrase)
    queue: list[tuple[float, Words, int]] = [(0.0, (), 0)]
    for _ in range(MAX_READINGS):
        if not queue:
            break
        cost, settled, said = heapq.heappop(queue)
        rows = predict(settled + phrase[said:])
        doubt = float(-(np.exp(rows) * rows).sum())
        score = -cost
        for row, expected in zip(rows[len(settled) :], (*phrase[said:], END), strict=True):
            # Scores only fall as words are added, so a beginning below the lowest is a dead end.
            for extra, penalty in _extras(settled, phrase[:said]):
                detour = score + float(row[extra]) - penalty
                if extra != expected and row[extra] >= _HEARD and detour >= lowest:
                    heapq.heappush(queue, (-detour, (*settled, extra), said))
            # Doubt may excuse a digit, but not a recording that stops short or goes on.
            if (row[END] >= _ENDED) != (expected == END):
                break
            score, settled, said = score + float(row[expected]), (*settled, expected), said + 1
        else:
            if score >= max(lowest, -_ALLOWED - _ALLOWED_FOR_DOUBT * doubt):
                return True
    return False


def _extras(settled: Words, said: Sequence[int]) -> Iterator[tuple[int, float]]:
    others = settled.count(OTHER)
    if others < MAX_OTHERS:
        yield OTHER, _OTHER_PENALTY
    if len(settled) - others - len(said) < MAX_REPEATS:
        yield from ((digit, _REPEAT_PENALTY) for digit in set(said))
