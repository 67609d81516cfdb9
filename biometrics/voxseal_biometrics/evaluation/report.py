"""An evaluation as one HTML page, with DET, ROC and score plots in SVG. It runs no script and loads nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from voxseal_biometrics.evaluation.metrics import P_TARGET, REFUSED, RESAMPLES, Floats, error_curve
from voxseal_biometrics.evaluation.results import TITLES, Evaluation, Group

_PLOTTED = 7
_SPEAKERS = 10
_REFUSALS = 50

_GRID = 600
_BINS = 60
_DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5)
_ROC_DECADES = 5

Point = tuple[float, float]
_Scale = Callable[[Floats], Floats]


def render(evaluation: Evaluation, title: str) -> str:
    """The page. Every name and path in it is escaped."""
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    largest = sorted(evaluation.groups.values(), key=lambda group: -group.speakers)[:_PLOTTED]
    speakers = sorted(evaluation.speakers, key=lambda speaker: -speaker.false_accepts - speaker.false_rejects)
    return pages.get_template("report.html").render(
        title=title,
        evaluation=evaluation,
        titles=TITLES,
        det=det_plot(largest),
        roc=roc_plot(largest),
        scores=score_plot(evaluation.overall, evaluation.threshold),
        speakers=[
            speaker for speaker in speakers[:_SPEAKERS] if speaker.false_accepts or speaker.false_rejects
        ],
        refusals=evaluation.refusals[:_REFUSALS],
        p_target=P_TARGET,
        resamples=RESAMPLES,
    )


@dataclass(frozen=True)
class Line:
    name: str
    points: list[Point]
    marker: Point | None = None
    """Where the threshold puts the model on this line."""


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    lines: list[Line]
    threshold: float | None = None


def det_plot(groups: Sequence[Group]) -> Plot:
    """Both errors on normal-deviate scales, where normally distributed scores give straight lines."""
    lowest = _rarest(groups[0].impostor), _rarest(groups[0].genuine)
    x, y = (_scale(np.vectorize(NormalDist().inv_cdf), low, _DET_TICKS[-1]) for low in lowest)
    ticks = [[low, *(tick for tick in _DET_TICKS if tick > low)] for low in lowest]
    axes = _axis("False accepts (FAR)", x, ticks[0]), _axis("False rejects (FRR)", y, ticks[1])
    return Plot(*axes, [_curve(group, x, y) for group in groups])


def roc_plot(groups: Sequence[Group]) -> Plot:
    """True accepts against false accepts, which are on a logarithmic scale because the rare ones matter."""
    lowest = _rarest(groups[0].impostor)
    x, y = _scale(np.log10, lowest, 1), _scale(np.asarray, 0, 1)
    decades = [tick for tick in 10.0 ** -np.arange(_ROC_DECADES + 1) if tick >= lowest * 0.99]
    axes = _axis("False accepts (FAR)", x, decades), _axis("True accepts", y, [0, 0.2, 0.4, 0.6, 0.8, 1])
    return Plot(*axes, [_curve(group, x, lambda rejects: y(1 - rejects)) for group in groups])


def score_plot(group: Group, threshold: float) -> Plot:
    """Histograms of the genuine and impostor scores, each as a share of its own trials."""
    kinds = {"Genuine": group.genuine[group.genuine > REFUSED], "Impostor": group.impostor}
    every = np.concatenate([*kinds.values(), [threshold]])
    low, high = np.floor(every.min() * 5 - 0.01) / 5, np.ceil(every.max() * 5 + 0.01) / 5
    edges, x = np.linspace(low, high, _BINS + 1), _scale(np.asarray, low, high)
    shares = {name: np.histogram(values, edges)[0] / max(1, len(values)) for name, values in kinds.items()}
    top = np.ceil(max(share.max() for share in shares.values()) * 25) / 25
    y = _scale(np.asarray, 0, top)
    lines = [
        Line(name, _points(x(edges.repeat(2)), y(np.concatenate([[0], share.repeat(2), [0]]))))
        for name, share in shares.items()
    ]
    ticks = np.arange(round(low * 5), round(high * 5) + 1) / 5
    across = Axis("Score", [(float(at), f"{tick:.1f}") for at, tick in zip(x(ticks), ticks, strict=True)])
    up = _axis("Share of trials", y, list(np.linspace(0, top, 5)))
    return Plot(across, up, lines, float(x(np.array(threshold))))


def _rarest(trials: Floats) -> float:
    """The power of ten just below the smallest rate that these trials can show."""
    return float(f"1e-{np.clip(np.ceil(np.log10(len(trials))), 2, _ROC_DECADES):.0f}")


def _scale(warp: _Scale, low: float, high: float) -> _Scale:
    start, end = warp(np.array([low, high]))
    return lambda values: (warp(np.clip(values, low, high)) - start) / (end - start)


def _axis(title: str, scale: _Scale, rates: Sequence[float]) -> Axis:
    return Axis(title, [(float(scale(np.array(rate))), f"{rate * 100:g}%") for rate in rates])


def _curve(group: Group, x: _Scale, y: _Scale) -> Line:
    false_accepts, false_rejects = error_curve(group.genuine, group.impostor)
    at = [np.array(group.figures[key].value) for key in ("false_accepts", "false_rejects")]
    return Line(group.name, _points(x(false_accepts), y(false_rejects)), (float(x(at[0])), float(y(at[1]))))


def _points(x: Floats, y: Floats) -> list[Point]:
    """Merge corners that fall on one pixel, so that a million trials make a small page."""
    return list(dict.fromkeys(map(tuple, (np.round(np.c_[x, y] * _GRID) / _GRID).tolist())))
