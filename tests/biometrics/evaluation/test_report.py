from html.parser import HTMLParser

import numpy as np
import pytest

from voxseal_biometrics.evaluation import report
from voxseal_biometrics.evaluation.metrics import Estimate, measure
from voxseal_biometrics.evaluation.report import render
from voxseal_biometrics.evaluation.results import EVERYONE, Evaluation, Group, Refusal, Speaker

HOSTILE = '"></title></svg><script>alert(1)</script><img src=x> {{ 7 * 7 }} &amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def group(name, trials=4000):
    random = np.random.default_rng(0)
    enrolled, spoken = random.integers(10, size=(2, trials))
    same = enrolled == spoken
    scores = random.normal(0.4 * same, 0.1)
    return Group(name, 10, scores[same], scores[~same], measure(scores, enrolled, spoken, 0.2, resamples=2))


def test_names_stay_text_and_the_page_loads_nothing():
    groups = {name: group(name) for name in (EVERYONE, HOSTILE)}
    refusal = Refusal("probe", HOSTILE, HOSTILE, HOSTILE)
    page = Page(
        render(
            Evaluation(HOSTILE, 0.2, groups, [Speaker(HOSTILE, 3, 1, 9, 0)], [refusal], [HOSTILE]), HOSTILE
        )
    )
    assert page.tags.count("svg") == 3
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.text.count("alert(1)") == page.text.count(HOSTILE) > 10
    assert groups[EVERYONE].written("eer")[0] in page.text


def test_many_trials_still_make_a_small_page():
    assert (
        len(render(Evaluation("m", 0.2, {EVERYONE: group(EVERYONE, 300_000)}, [], [], []), "big")) < 100_000
    )


def test_the_threshold_is_marked_on_its_curve_and_between_the_right_ticks():
    measured = group(EVERYONE)
    for plot in (report.det_plot([measured]), report.roc_plot([measured])):
        (line,), ticks = plot.lines, {text: at for at, text in plot.x.ticks}
        assert np.hypot(*(np.array(line.points) - line.marker).T).min() < 0.02
        assert ticks["1%"] < line.marker[0] < ticks.get("5%", ticks.get("10%"))
    histogram = report.score_plot(measured, 0.2)
    assert histogram.threshold == pytest.approx({text: at for at, text in histogram.x.ticks}["0.2"])


def test_a_rare_error_is_not_rounded_to_none():
    figures = {"false_accepts": Estimate(0.00002, 0, 0.0003), "accuracy": Estimate(0.99998, 0.9, 1)}
    rare = Group(EVERYONE, 2, np.ones(1), np.zeros(1), figures)
    assert rare.written("false_accepts") == ("0.0020%", "0-0.03")
    assert rare.written("accuracy") == ("99.9980%", "90.00-100")
    assert rare.written("top_5") == ("n/a", "")
