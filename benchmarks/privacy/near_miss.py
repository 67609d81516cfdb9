"""Whether a classifier can tell two cases apart from all that a keeper and a verifier see. Chance is 50%."""

from functools import partial

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

from benchmarks.figure import Figure
from benchmarks.privacy import weakened
from benchmarks.privacy.exchanges import Exchanges, shares_of
from benchmarks.privacy.speakers import Speakers
from voxseal_node.mpc.sharing import PRIME

VIEWS, CONTROL_VIEWS = 1000, 100
CHANCE = 55
"""Percent: three standard errors above a half."""


def figures(speakers: Speakers) -> list[Figure]:
    exchanges, threshold, template = Exchanges(speakers.threshold), speakers.threshold, speakers.templates[0]
    shares, twins = shares_of(template), shares_of(np.array([template, template]))

    def scoring(score: int):
        """A probe with exactly this score."""
        at = np.abs(template).argmax()
        return np.eye(len(template), dtype=np.int64)[at] * (score * pow(int(template[at]), -1, PRIME) % PRIME)

    def check(score, **options):
        return exchanges.check(shares, exchanges.requests(scoring(score)), **options)

    def search(score):
        return exchanges.search(twins, scoring(score))

    def figure(name, view_of, scores) -> Figure:
        return Figure(
            f"{name}: told apart, % of {VIEWS:,}", _accuracy(view_of, scores, VIEWS), at_most=CHANCE
        )

    def controlled(name, view_of, scores, controls) -> list[Figure]:
        measure = partial(_accuracy, view_of, scores, CONTROL_VIEWS)
        return weakened.with_controls(figure(name, view_of, scores), measure, controls, at_least=90)

    short = {"a mask of 12 bits": weakened.short_masks}
    counted = {"a result without noise": weakened.result_without_noise}
    edge = threshold, threshold - 1
    return [
        *controlled("a miss by 1 and a score of 0", check, (threshold - 1, 0), weakened.MASKS | short),
        *controlled(
            "a search in which two pass or none does", search, (2 * threshold, 0), weakened.MASKS | counted
        ),
        figure("yes and no, stopped after one honest last point", partial(check, last=(0, 1)), edge),
        Figure(
            "  control: after two",
            _accuracy(partial(check, last=(0, 1, 2)), edge, CONTROL_VIEWS),
            at_least=90,
        ),
    ]


def _accuracy(view_of, scores, count: int) -> float:
    """On views that it was not fitted to."""
    cases = np.arange(count) % 2
    views = np.array([view_of(scores[case]).everything() for case in cases])
    return 100 * float(cross_val_score(DecisionTreeClassifier(max_depth=4), views, cases).mean())
