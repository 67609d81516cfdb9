"""Run the named benchmarks, or all of them. Each one's table is printed, and kept as NAME.txt and NAME.json."""

import importlib
import json
import sys

from benchmarks import NAMES, OUT
from benchmarks.figure import Figure, processor
from testkit import environment

_JSON_FIELDS = ("name", "value", "peer", "target", "met")


def cell(number: float | None) -> str:
    if number is None:
        return ""
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def table(name: str, figures: list[Figure]) -> str:
    width = max(len(figure.name) for figure in figures)
    lines = [f"{name}, on {processor()}", f"{'':<{width}} {'value':>11} {'peer':>11} {'target':>13}  met"]
    for figure in figures:
        bound = "" if figure.target is None else ">= " if figure.at_most is None else "<= "
        target, met = bound + cell(figure.target), {True: "yes", False: "NO", None: ""}[figure.met]
        lines.append(
            f"{figure.name:<{width}} {cell(figure.value):>11} {cell(figure.peer):>11} {target:>13}  {met}"
        )
    return "".join(f"{line.rstrip()}\n" for line in lines)


def report(name: str, figures: list[Figure]) -> None:
    print(text := table(name, figures))
    rows = [{field: getattr(figure, field) for field in _JSON_FIELDS} for figure in figures]
    OUT.mkdir(exist_ok=True)
    (OUT / f"{name}.txt").write_text(text, encoding="utf-8")
    (OUT / f"{name}.json").write_text(json.dumps(rows, indent=2, default=float) + "\n")


if __name__ == "__main__":
    environment.isolate()
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    for name in names:
        report(name, importlib.import_module(f"benchmarks.{name}").run())
