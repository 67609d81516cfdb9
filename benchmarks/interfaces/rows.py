"""A table of things to time, run cold, warm and at ten times the usual size."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from benchmarks import OUT

PARTS = ("voice", "holder", "market", "operator", "endpoints")


class Sample(NamedTuple):
    seconds: float
    megabytes: float
    cpu: float | None = None
    silence: float | None = None
    """How long a command ran before it wrote to standard error, or ended."""


@dataclass(frozen=True)
class Row:
    title: str
    size: str = field(default="", kw_only=True)
    """The usual one. A row that has a size is also run at ten times it."""
    repeats: int = field(default=2, kw_only=True)
    """How many warm passes it is in."""
    kind: ClassVar[str]

    @property
    def names(self) -> list[str]:
        return [self.title]

    def time(self, inputs) -> list[Sample]:
        """One for each name."""
        raise NotImplementedError


@dataclass
class Timing:
    kind: str
    name: str
    size: str
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    """For "cold", "warm" and "tenfold"."""
    failure: str = ""

    def seconds(self, label: str) -> float | None:
        return statistics.median(s[0] for s in self.samples[label]) if label in self.samples else None

    def megabytes(self, *labels: str) -> float | None:
        return max((sample[1] for label in labels for sample in self.samples.get(label, [])), default=None)


def result_file(part: str) -> Path:
    return OUT / "interfaces" / f"{part}.json"


def time_rows(part: str, rows: list[Row], fixture, *, keep: bool) -> None:
    """In the table's order, so that a row can use what an earlier one made in the same pass."""
    timings = {(row.kind, name): Timing(row.kind, name, row.size) for row in rows for name in row.names}
    passes = [("cold", rows)]
    passes += [("warm", [r for r in rows if r.repeats > n]) for n in range(max(r.repeats for r in rows))]
    passes += [("tenfold", [row for row in rows if row.size])]
    for number, (label, own) in enumerate(passes):
        inputs = fixture.inputs(number, 10 if label == "tenfold" else 1)
        for row in own:
            try:
                for name, sample in zip(row.names, row.time(inputs), strict=True):
                    timings[row.kind, name].samples.setdefault(label, []).append(sample)
                    cpu = "" if sample.cpu is None else f"{sample.cpu:8.3f} s of CPU"
                    print(f"{name:<62} {label:<7} {sample.seconds:8.3f} s {sample.megabytes:5.0f} MB {cpu}")
            except Exception as error:
                print(f"{row.title}: FAILED {label}: {error!r:.600}")
                for name in row.names:
                    timings[row.kind, name].failure = f"{label}: {error!r:.600}"
    if keep:
        result_file(part).parent.mkdir(parents=True, exist_ok=True)
        record = {
            "timings": [asdict(timing) for timing in timings.values()],
            "endpoints": fixture.endpoints(),
        }
        result_file(part).write_text(json.dumps(record))
