"""Queries a suspect with a trigger set, and measures how similar it finds each pair of triggers.

There is one method for each kind of output. None is given the key bits, which keeps the soft bits independent
of them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Samples
from voxseal_errors import AudioError, InputError
from voxseal_watermark.audio import Speech, read_carriers, to_wav
from voxseal_watermark.key_bits import PAIRS, SET_SIZE
from voxseal_watermark.significance import SoftBits, extract_soft_bits
from voxseal_watermark.suspects import OUTPUT_HINT, OutputKind, Suspect
from voxseal_watermark.triggers import Triggers, apply_triggers

Query = Callable[..., Any]
"""Gives the suspect's response, or _REFUSED."""
Batches = Iterable[Sequence[bytes]]
"""For each carrier, one WAV file for each trigger."""
Vector = NDArray[np.float64]

DEFAULT_QUERIES, MAX_QUERIES = 500, 20_000
CARRIER_SAMPLES = 3 * RATE
_REFUSED = object()
_GALLERY_SIZE = 3
_MAX_DIMENSION = 1 << 14


@dataclass(frozen=True, repr=False)
class Extraction:
    """The soft bits that were read from a suspect, and the queries that it took."""

    suspect: str
    output_kind: OutputKind
    carriers: int
    queries: int
    refused: int
    soft_bits: SoftBits
    first_carrier: Samples


def query_suspect(
    suspect: Suspect, triggers: Triggers, speech: Speech, queries: int = DEFAULT_QUERIES
) -> Extraction:
    """Every trigger is applied to every carrier, so that the carrier's speaker cancels out."""
    similarities, per_carrier = METHODS[suspect.answers]
    if not per_carrier <= queries <= MAX_QUERIES:
        raise InputError(
            f"a test by {suspect.answers} takes {per_carrier} to {MAX_QUERIES:,} queries; allow that many"
        )
    carriers = [samples[:CARRIER_SAMPLES] for samples in read_carriers(speech, queries // per_carrier)]
    refusals: list[str] = []

    def query(*recordings: object) -> Any:
        try:
            return suspect.ask(*recordings)
        except AudioError as refusal:
            refusals.append(str(refusal))
            return _REFUSED

    batches = (
        [to_wav(samples) for samples in apply_triggers(carrier, triggers)]
        for carrier in tqdm(carriers, "Querying the suspect", unit="carrier", delay=1, disable=None)
    )
    soft_bits = extract_soft_bits(similarities(query, batches))
    if len(refusals) == (sent := len(carriers) * per_carrier):
        raise InputError(f"the suspect refused every query ({refusals[0]}), so nothing was tested; check it")
    return Extraction(
        suspect.name, suspect.answers, len(carriers), sent, len(refusals), soft_bits, carriers[0]
    )


def _by_embeddings(query: Query, batches: Batches) -> Vector:
    table = [{i: _unit_vector(output) for i, output in _accepted(map(query, batch))} for batch in batches]
    return _shift_products(table)


def _by_scores(query: Query, batches: Batches) -> Vector:
    total, count = np.zeros((2, len(PAIRS[0])))
    for batch in batches:
        responses = _accepted(query(*pair) for pair in combinations(batch, 2))  # In the order of PAIRS.
        scores = np.array([_numbers(output, range(1, 2), "one finite score")[0] for _, output in responses])
        pairs = [pair for pair, _ in responses]
        total[pairs] += scores - scores.sum() / max(len(scores), 1)
        count[pairs] += 1
    return total / np.where(count, count, np.nan)


def _by_labels(query: Query, batches: Batches) -> Vector:
    """The first carrier's recordings are enrolled, and each probe is identified among three of the others."""
    wins, offers = np.zeros((2, SET_SIZE, SET_SIZE))
    random, enrolled = np.random.RandomState(0), list[bytes]()
    for batch in batches:
        enrolled = enrolled or list(batch)
        for probe in range(SET_SIZE):
            # The pairs that have been offered least go first, so that few queries still cover them all.
            order = offers[probe] + offers[:, probe] + random.rand(SET_SIZE)
            order[probe] = np.inf
            gallery = {f"speaker-{other + 1}": other for other in np.argsort(order)[:_GALLERY_SIZE]}
            output = query(batch[probe], {label: enrolled[other] for label, other in gallery.items()})
            offers[probe, list(gallery.values())] += 1
            if output is not _REFUSED and output is not None:
                if _label(output) not in gallery:
                    raise InputError("the suspect named a speaker who was not offered; test by fixed-labels")
                wins[probe, gallery[output]] += 1
    offered = (offers + offers.T)[PAIRS]
    return np.asarray((wins + wins.T)[PAIRS] / np.where(offered, offered, np.nan))


def _by_fixed_labels(query: Query, batches: Batches) -> Vector:
    """Triggers with similar shifts are identified as the same speakers. Frequent labels weigh less."""
    table = [{i: _label(output) for i, output in _accepted(map(query, batch))} for batch in batches]
    counts = Counter(label for row in table for label in row.values())
    labels, rarity = np.array(list(counts)), np.array(list(counts.values())) ** -0.5
    return _shift_products([{i: (labels == label) * rarity for i, label in row.items()} for row in table])


def _shift_products(table: Sequence[dict[int, Vector]]) -> Vector:
    """The inner products of the triggers' shifts, each measured from the mean over the same carrier."""
    if len(sizes := {len(vector) for row in table for vector in row.values()}) > 1:
        raise InputError("the suspect's vectors differ in length; make it return one for each recording")
    shifts = np.zeros((SET_SIZE, max(sizes, default=0)))
    for row in filter(None, table):
        vectors = np.array(list(row.values()))
        shifts[list(row)] += vectors - vectors.mean(0)
    return np.asarray((shifts @ shifts.T)[PAIRS])


def _accepted(responses: Iterable[Any]) -> list[tuple[int, Any]]:
    return [(index, output) for index, output in enumerate(responses) if output is not _REFUSED]


def _numbers(output: Any, sizes: range, expected: str) -> Vector:
    try:
        numbers = np.asarray(output, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        numbers = np.array([])
    # The bound also catches NaN, and keeps sums from overflowing.
    if len(numbers) not in sizes or not (np.abs(numbers) < 1e100).all():
        raise InputError(f"the suspect's output is not {expected}", hint=OUTPUT_HINT)
    return numbers


def _unit_vector(output: Any) -> Vector:
    vector = _numbers(output, range(2, _MAX_DIMENSION + 1), "a vector of finite numbers")
    return vector / (np.linalg.norm(vector) or 1)


def _label(output: Any) -> str:
    if not isinstance(output, str | int | np.integer | None):
        raise InputError("the suspect's output is not a label (text or an integer)", hint=OUTPUT_HINT)
    return str(output)


class Method(NamedTuple):
    similarities: Callable[[Query, Batches], Vector]
    queries_per_carrier: int


METHODS: dict[OutputKind, Method] = {
    "embeddings": Method(_by_embeddings, SET_SIZE),
    "scores": Method(_by_scores, len(PAIRS[0])),
    "labels": Method(_by_labels, SET_SIZE),
    "fixed-labels": Method(_by_fixed_labels, SET_SIZE),
}
