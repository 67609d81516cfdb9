"""Six 30 s excerpts of the AMI Meeting Corpus (Carletta et al., 2005; CC BY 4.0), with its own speaker turns.

Nothing was fitted to them, and the number of speakers is not given. The baseline gives all the speech that
Voxseal detects to one speaker.
"""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks.diarize.scoring import Turns, counted_rightly, der, errors
from benchmarks.figure import Figure
from testkit.environment import SHARED
from voxseal_biometrics.diarization.diarize import diarize
from voxseal_biometrics.model import Model

MEETINGS = SHARED / "meetings"


def figures(model: Model) -> Iterator[Figure]:
    references = _references()
    ours, baseline = (
        [
            (turns, diarize(MEETINGS / f"{name}.flac", model, speakers=count))
            for name, turns in references.items()
        ]
        for count in (None, 1)
    )
    for title, skip_overlap in (("overlap scored", False), ("overlap left out", True)):
        yield Figure(
            f"real meetings: DER, count unknown, {title} (%; peer: all one speaker)",
            der(ours, skip_overlap=skip_overlap),
            der(baseline, skip_overlap=skip_overlap),
        )
        yield from (
            Figure(f"  {kind}", rate) for kind, rate in errors(ours, skip_overlap=skip_overlap).items()
        )
    for name, own, other in zip(references, ours, baseline, strict=True):
        yield Figure(f"real meetings: {name}, overlap scored (%)", der([own]), der([other]))
    yield Figure(
        f"real meetings: speakers counted rightly, of {len(ours)}",
        sum(counted_rightly(*pair) for pair in ours),
    )


def _references() -> dict[str, Turns]:
    turns = defaultdict(list)
    for line in (MEETINGS / "reference.rttm").read_text().splitlines():
        _, name, _, start, seconds, _, _, speaker, *_ = line.split()
        turns[name].append((float(start), float(start) + float(seconds), speaker))
    return dict(turns)
