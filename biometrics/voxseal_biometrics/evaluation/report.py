"""An evaluation as one HTML page that runs no script and loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from voxseal_biometrics.evaluation import plots
from voxseal_biometrics.evaluation.metrics import P_TARGET, RESAMPLES
from voxseal_biometrics.evaluation.results import TITLES, Evaluation

_PLOTTED = 7
_SPEAKERS = 10
_REFUSALS = 50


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
        det=plots.det(largest),
        roc=plots.roc(largest),
        scores=plots.scores(evaluation.overall, evaluation.threshold),
        speakers=[
            speaker for speaker in speakers[:_SPEAKERS] if speaker.false_accepts or speaker.false_rejects
        ],
        refusals=evaluation.refusals[:_REFUSALS],
        p_target=P_TARGET,
        resamples=RESAMPLES,
    )
