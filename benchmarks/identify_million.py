"""A gallery of a million: whole searches, and one keeper's part in them."""

from benchmarks import share_scan
from benchmarks.figure import Figure
from benchmarks.identify import search


def run() -> list[Figure]:
    return search.figures([share_scan.MEMBERS]) + share_scan.figures()
