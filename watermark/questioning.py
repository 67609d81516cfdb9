"""Plays a panel of triggers to a suspect, and sums up how alike it finds each two.

Nothing here is given a pairing. That is what keeps the answers independent of the coins.
"""

import io
import wave
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from biometrics.audio import RATE, Samples
from biometrics.errors import AudioError, InputError
from watermark.carriers import Speech, read_carriers
from watermark.pairing import PAIRS, PANEL
from watermark.significance import Leans, leans_of
from watermark.suspects import Answers, Suspect
from watermark.triggers import Triggers, render

QUERIES, MAX_QUERIES = 500, 100_000
_MAX_DIMENSION = 1 << 14

Table = Sequence[Sequence[Any]]
"""A row of answers for each carrier, with None for a refusal."""


@dataclass(frozen=True, repr=False)
class Testimony:
    suspect: str
    answers: Answers
    carriers: int
    queries: int
    refused: int
    leans: Leans
    example: Samples
    """The first carrier."""


def question(suspect: Suspect, triggers: Triggers, speech: Speech, queries: int = QUERIES) -> Testimony:
    """Every trigger rides on every carrier, so that whoever is speaking cancels out."""
    asked = list(zip(*PAIRS, strict=True)) if suspect.answers == "scores" else [(i,) for i in range(PANEL)]
    if not len(asked) <= queries <= MAX_QUERIES:
        raise InputError(
            f"a test by {suspect.answers} takes {len(asked)} to {MAX_QUERIES:,} queries; choose that"
        )
    carriers = read_carriers(speech, queries // len(asked))
    check, similarities = _KINDS[suspect.answers]
    refusals: list[str] = []

    def ask(*recordings: bytes) -> Any:
        try:
            return check(suspect.ask(*recordings))
        except AudioError as refusal:
            refusals.append(str(refusal))
            return None

    table = []
    for carrier in tqdm(carriers, "Questioning", unit="carrier", delay=1):
        recordings = [wav(samples) for samples in render(carrier, triggers)]
        table.append([ask(*(recordings[i] for i in members)) for members in asked])
    total = len(carriers) * len(asked)
    if len(refusals) == total:
        raise InputError(f"the suspect refused every recording ({refusals[0]}); nothing was tested")
    leans = leans_of(similarities(table))
    return Testimony(suspect.name, suspect.answers, len(carriers), total, len(refusals), leans, carriers[0])


def wav(samples: Samples) -> bytes:
    """An ordinary file: 16 kHz, 16 bits, mono."""
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((samples * 32_000 / max(1, np.abs(samples).max())).round().astype("=i2").tobytes())
    return file.getvalue()


def _numbers(answer: Any, sizes: range, what: str) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(answer, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        numbers = np.array([])
    if len(numbers) not in sizes or not np.isfinite(numbers).all():
        raise InputError(f"the suspect's answer is not {what}; say what it answers with")
    return numbers


def _direction(answer: Any) -> NDArray[np.float64]:
    vector = _numbers(answer, range(2, _MAX_DIMENSION + 1), "a vector of finite numbers")
    return vector / (np.linalg.norm(vector) or 1)


def _score(answer: Any) -> float:
    return float(_numbers(answer, range(1, 2), "one finite score")[0])


def _label(answer: Any) -> str:
    if not isinstance(answer, str | int | np.integer | None):
        raise InputError(
            "the suspect's answer is not a label (text or a whole number); say what it answers with"
        )
    return str(answer)


def _of_embeddings(table: Table) -> NDArray[np.float64]:
    if len(sizes := {len(vector) for row in table for vector in row if vector is not None}) > 1:
        raise InputError("the suspect's vectors differ in length; make it answer with one for each recording")
    pushes = np.zeros((PANEL, sizes.pop()))
    for row in table:
        if heard := [i for i, vector in enumerate(row) if vector is not None]:
            vectors = np.array([row[i] for i in heard])
            pushes[heard] += vectors - vectors.mean(0)
    return np.asarray((pushes @ pushes.T)[PAIRS])


def _of_scores(table: Table) -> NDArray[np.float64]:
    scores = np.ma.masked_invalid(np.array(table, np.float64))
    return np.asarray((scores - scores.mean(1, keepdims=True)).mean(0).filled(np.nan))


def _of_labels(table: Table) -> NDArray[np.float64]:
    """Triggers that push alike are taken for the same people. A label that is often given says little."""
    given = Counter(label for row in table for label in row if label is not None)
    labels, rarity = np.array(list(given)), np.array(list(given.values())) ** -0.5
    return _of_embeddings(
        [[None if said is None else (labels == said) * rarity for said in row] for row in table]
    )


_KINDS: dict[Answers, tuple[Callable[[Any], Any], Callable[[Table], NDArray[np.float64]]]] = {
    "embeddings": (_direction, _of_embeddings),
    "scores": (_score, _of_scores),
    "labels": (_label, _of_labels),
}
