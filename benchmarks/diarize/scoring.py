"""The diarization error rate (DER) by pyannote.metrics. Its collar of 0.25 s is 0.125 s on each side."""

from collections.abc import Iterable

from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from voxseal_biometrics.diarization.result import Diarization

Turns = Iterable[tuple[float, float, str]]
"""The start, end and speaker of each."""
Pair = tuple[Turns, Diarization]
"""The reference, and what was found."""

ERROR_KINDS = ("missed detection", "false alarm", "confusion")


def errors(pairs: Iterable[Pair], *, skip_overlap: bool = False) -> dict[str, float]:
    """Each kind, in percent of all the recordings' speech together."""
    metric = DiarizationErrorRate(collar=0.25, skip_overlap=skip_overlap)
    for reference, found in pairs:
        metric(annotation(reference), annotation(turns_of(found)), uem=Timeline([Segment(0, found.seconds)]))
    return {kind: 100 * metric[kind] / metric["total"] for kind in ERROR_KINDS}


def der(pairs: Iterable[Pair], *, skip_overlap: bool = False) -> float:
    return sum(errors(pairs, skip_overlap=skip_overlap).values())


def counted_rightly(reference: Turns, found: Diarization) -> bool:
    return len(found.speakers) == len({speaker for _, _, speaker in reference})


def turns_of(found: Diarization) -> Turns:
    return [(turn.start, turn.end, turn.speaker) for turn in found.turns]


def annotation(turns: Turns) -> Annotation:
    annotated = Annotation()
    for number, (start, end, speaker) in enumerate(turns):
        annotated[Segment(start, end), number] = speaker
    return annotated
