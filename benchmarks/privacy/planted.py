"""One keeper, alone, enrolls voices that it knows in an honest verifier's gallery, and watches the searches.

The planted voices' scores would give it each probe, and enough probes would give it every member's template.
"""

import numpy as np

from benchmarks.figure import Figure
from benchmarks.privacy import weakened
from benchmarks.privacy.exchanges import Exchanges, shares_of
from benchmarks.privacy.speakers import CHANCE_COSINE, Speakers, median_cosine

_KEPT = 0.85
"""Of the searches. The rest fit worst, perhaps because a score was misread."""


def figures(speakers: Speakers, released) -> list[Figure]:
    planted, probes = speakers.strangers, np.concatenate(speakers.probes)
    gallery = np.vstack([planted, speakers.templates])
    exchanges, shares = Exchanges(speakers.threshold), shares_of(gallery)

    def learnt(scores) -> float:
        """`scores` has a row for each search."""
        known, secret = np.split(scores.T, [len(planted)])
        heard = np.linalg.lstsq(planted, known)[0]
        kept = np.argsort(np.linalg.norm(planted @ heard - known, axis=0))[: int(_KEPT * len(probes))]
        templates = np.linalg.lstsq(heard.T[kept], secret.T[kept], rcond=1e-6)[0].T
        return median_cosine(templates, speakers.templates)

    def measure() -> float:
        readings = np.array([exchanges.search(shares, probe).scores() for probe in probes])
        return max(map(learnt, readings.swapaxes(0, 1)))

    name = f"keeper with {len(planted)} planted voices, {len(probes)} searches: cosine to templates"
    check = Figure(name, measure(), learnt(released.search(gallery, probes)), at_most=CHANCE_COSINE)
    return weakened.with_controls(check, measure, weakened.MASKS, at_least=0.95)
