"""Every command, endpoint and public function: cold, warm, and at ten times its usual size."""

import subprocess
import sys
import time

from benchmarks import OUT
from benchmarks.figure import Figure
from benchmarks.interfaces import table
from benchmarks.interfaces.rows import PARTS, result_file


def run() -> list[Figure]:
    started = time.monotonic()
    for part in PARTS:  # Each in a process of its own, so that none warms another, or stops it by failing.
        result_file(part).unlink(missing_ok=True)
        subprocess.run([sys.executable, "-m", __name__, part], check=False)
    minutes = (time.monotonic() - started) / 60
    table.write(OUT / "interfaces.md")
    return [*table.figures(), Figure("this benchmark (minutes)", minutes, at_most=6)]
