"""A measured figure beside its peer's and its target, and the usual ways of measuring one."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import cpuinfo

Result = TypeVar("Result")


@dataclass(frozen=True)
class Figure:
    name: str
    """What was measured, with its unit."""
    value: float
    """The estimate. The favourable end of an interval is never what meets a target."""
    peer: float | None = None
    """The same measure of another system, or of a baseline, from the same run."""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self) -> float | None:
        return self.at_least if self.at_most is None else self.at_most

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return bool(self.value <= self.at_most)
        return None if self.at_least is None else bool(self.value >= self.at_least)


def percent(name: str, hits: Iterable[bool], **target: float) -> Figure:
    outcomes = list(hits)
    return Figure(f"{name}, % of {len(outcomes):,}", 100 * statistics.fmean(outcomes), **target)


def timed(work: Callable[..., Result], *arguments: object, **options: object) -> tuple[float, Result]:
    """The milliseconds that one call takes on the wall clock, and its result."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return 1000 * (time.perf_counter() - start), result


def cpu_milliseconds(work: Callable[[], object], repeats: int = 30) -> float:
    """The median."""
    spans = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        spans.append(time.process_time() - start)
    return 1000 * statistics.median(spans)


@cache
def processor() -> str:
    """What the figures were measured on. On x86, the int8 encoder's speed depends on VNNI."""
    info = cpuinfo.get_cpu_info()
    description = f"{info['count']} cores of {info.get('brand_raw', info['arch'])}"
    if not info["arch"].startswith("X86"):
        return description
    flags = " ".join(info["flags"])
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    return f"{description} ({vectors}, {'with' if 'vnni' in flags else 'without'} VNNI)"
