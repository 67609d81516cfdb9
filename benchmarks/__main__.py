"""Run the named benchmarks, print a table for each and write it to benchmarks/out/NAME.json."""

import importlib
import json
import sys
from pathlib import Path

from benchmarks.figure import Figure
from testkit import environment

NAMES = (
    "gas",
    "accuracy",
    "embed",
    "liveness",
    "diarize",
    "protocol",
    "verify",
    "load",
    "faults",
    "robustness",
    "interfaces",
    "watermark",
    "identify",
    "systems",
    "systems_sold",
)


def cell(number: float | None) -> str:
    if number is None:
        return ""
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def report(name: str, figures: list[Figure]) -> None:
    width = max(len(figure.name) for figure in figures)
    print(f"\n{name:<{width}} {'value':>11} {'peer':>11} {'target':>13}  met")
    for figure in figures:
        bound = "" if figure.target is None else ">= " if figure.at_most is None else "<= "
        met = {True: "yes", False: "NO", None: ""}[figure.met]
        target = bound + cell(figure.target)
        print(f"{figure.name:<{width}} {cell(figure.value):>11} {cell(figure.peer):>11} {target:>13}  {met}")
    fields = ("name", "value", "peer", "target", "met")
    rows = [{field: getattr(figure, field) for field in fields} for figure in figures]
    out = Path(__file__).parent / "out"
    out.mkdir(exist_ok=True)
    (out / f"{name}.json").write_text(json.dumps(rows, indent=2, default=float) + "\n")


if __name__ == "__main__":
    environment.isolate()
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    for name in names:
        report(name, importlib.import_module(f"benchmarks.{name}").run())
