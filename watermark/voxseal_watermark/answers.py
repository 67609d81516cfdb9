"""For each kind of answer: what a suspect is asked, and how that becomes a similarity for each pair.

Each function gets the panel's recordings, one carrier after another, and an `ask` that gives REFUSED for a
refusal. None is given a pairing, which is what keeps the answers independent of the coins.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxseal_errors import InputError
from voxseal_watermark.pairing import PAIRS, PANEL
from voxseal_watermark.suspects import Answers

Ask = Callable[..., Any]
Rounds = Iterable[Sequence[bytes]]
Vector = NDArray[np.float64]

REFUSED = object()
CANDIDATES = 3
_MAX_DIMENSION = 1 << 14
_ADVICE = "say what it answers with"


def _by_embeddings(ask: Ask, rounds: Rounds) -> Vector:
    table = [{i: _direction(said) for i, said in _answered(map(ask, recordings))} for recordings in rounds]
    return _inner_products(table)


def _by_scores(ask: Ask, rounds: Rounds) -> Vector:
    total, count = np.zeros((2, len(PAIRS[0])))
    for recordings in rounds:
        answers = _answered(ask(*pair) for pair in combinations(recordings, 2))  # In the order of PAIRS.
        scores = np.array([_numbers(said, range(1, 2), "one finite score")[0] for _, said in answers])
        pairs = [pair for pair, _ in answers]
        total[pairs] += scores - scores.sum() / max(len(scores), 1)
        count[pairs] += 1
    return total / np.where(count, count, np.nan)


def _by_labels(ask: Ask, rounds: Rounds) -> Vector:
    """The first carrier's recordings are the speakers. A trigger picks its likeliest of three others."""
    wins, offers = np.zeros((2, PANEL, PANEL))
    random, speakers = np.random.RandomState(0), list[bytes]()
    for recordings in rounds:
        speakers = speakers or list(recordings)
        for probe in range(PANEL):
            # The pairs that have been offered least go first, so that few queries still cover them all.
            waiting = offers[probe] + offers[:, probe] + random.rand(PANEL)
            waiting[probe] = np.inf
            gallery = {f"speaker-{other + 1}": other for other in np.argsort(waiting)[:CANDIDATES]}
            said = ask(recordings[probe], {label: speakers[other] for label, other in gallery.items()})
            offers[probe, list(gallery.values())] += 1
            if said is not REFUSED and said is not None:
                if _label(said) not in gallery:
                    raise InputError("the suspect named a speaker who was not offered; test by fixed-labels")
                wins[probe, gallery[said]] += 1
    offered = (offers + offers.T)[PAIRS]
    return np.asarray((wins + wins.T)[PAIRS] / np.where(offered, offered, np.nan))


def _by_fixed_labels(ask: Ask, rounds: Rounds) -> Vector:
    """Triggers that push alike are taken for the same strangers. A label that is often given says little."""
    table = [{i: _label(said) for i, said in _answered(map(ask, recordings))} for recordings in rounds]
    given = Counter(label for row in table for label in row.values())
    labels, rarity = np.array(list(given)), np.array(list(given.values())) ** -0.5
    return _inner_products([{i: (labels == label) * rarity for i, label in row.items()} for row in table])


def _inner_products(table: Sequence[dict[int, Vector]]) -> Vector:
    """Of each trigger's mean push away from the others on the same carrier."""
    if len(sizes := {len(vector) for row in table for vector in row.values()}) > 1:
        raise InputError("the suspect's vectors differ in length; make it answer with one for each recording")
    pushes = np.zeros((PANEL, max(sizes, default=0)))
    for row in filter(None, table):
        vectors = np.array(list(row.values()))
        pushes[list(row)] += vectors - vectors.mean(0)
    return np.asarray((pushes @ pushes.T)[PAIRS])


def _answered(answers: Iterable[Any]) -> list[tuple[int, Any]]:
    return [(place, said) for place, said in enumerate(answers) if said is not REFUSED]


def _numbers(answer: Any, sizes: range, what: str) -> Vector:
    try:
        numbers = np.asarray(answer, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        numbers = np.array([])
    # The bound also catches NaN, and keeps sums from overflowing.
    if len(numbers) not in sizes or not (np.abs(numbers) < 1e100).all():
        raise InputError(f"the suspect's answer is not {what}; {_ADVICE}")
    return numbers


def _direction(answer: Any) -> Vector:
    vector = _numbers(answer, range(2, _MAX_DIMENSION + 1), "a vector of finite numbers")
    return vector / (np.linalg.norm(vector) or 1)


def _label(answer: Any) -> str:
    if not isinstance(answer, str | int | np.integer | None):
        raise InputError(f"the suspect's answer is not a label (text or a whole number); {_ADVICE}")
    return str(answer)


class Method(NamedTuple):
    similarities: Callable[[Ask, Rounds], Vector]
    queries_per_carrier: int


METHODS: dict[Answers, Method] = {
    "embeddings": Method(_by_embeddings, PANEL),
    "scores": Method(_by_scores, len(PAIRS[0])),
    "labels": Method(_by_labels, PANEL),
    "fixed-labels": Method(_by_fixed_labels, PANEL),
}
