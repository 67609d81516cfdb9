"""The parts' timings as figures with their targets, and as Markdown tables."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path

import click

import voxseal
from benchmarks.figure import Figure, processor
from benchmarks.interfaces.rows import PARTS, Sample, Timing, result_file
from voxseal.cli.main import main

TENFOLD = 12
"""About ten times: one run at that size is a noisy measure."""
PROGRESS_SECONDS = 2
_FLOOR_SECONDS, _FLOOR_MEGABYTES = 0.01, 16
"""Below these, a ratio would measure the scheduler and the allocator."""


def figures() -> list[Figure]:
    timings, endpoints = _read()
    timed = {(t.kind, t.name) for t in timings if t.samples}
    listed = {"command": [*_commands(main)], "endpoint": endpoints, "function": [*_functions()]}
    found = [_count("parts that did not finish", [part for part in PARTS if not result_file(part).exists()])]
    found.append(_count("rows that failed", [t.name for t in timings if t.failure]))
    for kind, names in listed.items():
        found.append(
            _count(f"of {len(names)} {kind}s, untimed", [n for n in names if (kind, n) not in timed])
        )
    found += [
        Figure(f"voxseal {t.name}, as a whole process (s)", t.seconds("warm"), at_most=1)
        for t in timings
        if t.kind == "command" and t.name.partition(",")[0] == "verify" and "warm" in t.samples
    ]
    if grown := [t for t in timings if {"cold", "tenfold"} <= t.samples.keys()]:
        for what, growth in (("time", _time_growth), ("memory", _memory_growth)):
            worst = max(grown, key=growth)
            title = f"ten times the job, most {what} ({worst.kind} {worst.name}; times)"
            found.append(Figure(title, growth(worst), at_most=TENFOLD))
    silent = [t.name for t in timings if _silence(t) > PROGRESS_SECONDS]
    return [*found, _count(f"commands silent for over {PROGRESS_SECONDS} s", silent)]


def write(page: Path) -> None:
    timings, _ = _read()
    lines = [f"Milliseconds and megabytes, on {processor()}."]
    for kind in ("command", "endpoint", "function"):
        lines += [
            "",
            f"| {kind.title()} | Size | Cold | Warm | MB | Tenfold | MB |",
            "|---|---|" + "---:|" * 5,
        ]
        lines += map(_line, sorted((t for t in timings if t.kind == kind), key=lambda t: t.name))
    page.write_text("\n".join([*lines, ""]), encoding="utf-8")


def _line(timing: Timing) -> str:
    cold, warm, tenfold = (s and 1000 * s for s in map(timing.seconds, ("cold", "warm", "tenfold")))
    numbers = [cold, warm, timing.megabytes("cold", "warm"), tenfold, timing.megabytes("tenfold")]
    cells = ["" if n is None else "<1" if n < 1 else f"{float(f'{n:.2g}'):,.0f}" for n in numbers]
    return f"| {' | '.join([f'`{timing.name}`', '**failed**' if timing.failure else timing.size, *cells])} |"


def _read() -> tuple[list[Timing], list[str]]:
    records = [json.loads(result_file(part).read_text()) for part in PARTS if result_file(part).exists()]
    timings = [Timing(**timing) for record in records for timing in record["timings"]]
    return timings, [name for record in records for name in record["endpoints"]]


def _commands(group: click.Group, above: str = "") -> Iterator[str]:
    for name, command in group.commands.items():
        yield from (
            _commands(command, f"{above}{name} ") if isinstance(command, click.Group) else [above + name]
        )


def _functions() -> Iterator[str]:
    yield from (name for name in voxseal.__all__ if inspect.isfunction(getattr(voxseal, name)))
    for kind in (voxseal.Wallet, voxseal.Model):
        yield from (
            f"{kind.__name__}.{n}" for n, _ in inspect.getmembers(kind, inspect.isfunction) if n[0] != "_"
        )


def _count(title: str, names: list[str]) -> Figure:
    examples = f" ({', '.join(names[:3])}{', ...' * (len(names) > 3)})" if names else ""
    return Figure(title + examples, len(names), at_most=0)


def _time_growth(timing: Timing) -> float:
    return timing.seconds("tenfold") / max(timing.seconds("warm") or timing.seconds("cold"), _FLOOR_SECONDS)


def _memory_growth(timing: Timing) -> float:
    return timing.megabytes("tenfold") / max(timing.megabytes("cold", "warm"), _FLOOR_MEGABYTES)


def _silence(timing: Timing) -> float:
    return max((Sample(*s).silence or 0 for samples in timing.samples.values() for s in samples), default=0)
