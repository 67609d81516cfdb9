from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxseal_biometrics.evaluation.metrics import REFUSED, equal_error_rate, measure, min_dcf, share
from voxseal_errors import InputError

SCORES = st.lists(st.integers(-5, 5).map(float), min_size=1, max_size=30)


def by_trying_every_threshold(genuine, impostor):
    cuts = sorted({*genuine, *impostor, 99} - {REFUSED})
    return [(1, 0)] + [(np.mean(np.array(impostor) >= cut), np.mean(np.array(genuine) < cut)) for cut in cuts]


@given(SCORES, SCORES, st.integers(0, 3))
def test_the_rates_agree_with_trying_every_threshold(genuine, impostor, refused):
    genuine = genuine + [REFUSED] * refused
    points = by_trying_every_threshold(genuine, impostor)
    after = next(place for place, (accepts, rejects) in enumerate(points) if rejects >= accepts)
    (a, r), (b, s) = points[after - 1], points[after]
    assert equal_error_rate(genuine, impostor) == pytest.approx(a + (b - a) * (a - r) / (a - r - b + s))
    assert min_dcf(genuine, impostor) == pytest.approx(min(miss + 99 * false for false, miss in points))


def test_normal_scores_give_the_analytic_rates():
    normal = NormalDist()
    scores = np.array([normal.inv_cdf((n + 0.5) / 50_000) for n in range(50_000)])
    assert equal_error_rate(scores + 3, scores) == pytest.approx(normal.cdf(-1.5), abs=1e-4)
    best = 1.5 + np.log(19) / 3
    cost = normal.cdf(best - 3) + 19 * normal.cdf(-best)
    assert min_dcf(scores + 3, scores, p_target=0.05) == pytest.approx(cost, abs=1e-3)


def test_a_refused_probe_is_a_miss_at_every_threshold():
    assert equal_error_rate([1, 1, 1, REFUSED], [0, 0, 0, 0]) == 0.25
    assert equal_error_rate([REFUSED], [0]) == min_dcf([REFUSED], [0]) == 1


@pytest.mark.parametrize(("genuine", "impostor"), [([], [0]), ([1], []), ([np.nan], [0])])
def test_missing_or_nan_scores_are_refused(genuine, impostor):
    with pytest.raises(InputError):
        equal_error_rate(genuine, impostor)


def test_the_figures_at_a_threshold_can_be_counted_on_paper():
    figures = measure(
        [0.9, 0.5, 0.4, REFUSED, 0.5, 0.3, 0.2, 0.1, 0], list("aabbaabbb"), list("aabbbbaaa"), 0.5
    )
    expected = {"false_rejects": 2 / 4, "false_accepts": 1 / 5, "accuracy": 6 / 9, "precision": 2 / 3}
    expected |= {"recall": 2 / 4, "f1": 4 / 7, "eer": 1 / 4, "min_dcf": 3 / 4}
    assert {name: figure.value for name, figure in figures.items()} == pytest.approx(expected)


def test_precision_is_absent_when_nothing_is_accepted():
    assert "precision" not in measure([0.1, 0], [0, 0], [0, 1], 0.5)


def test_no_errors_in_a_few_trials_is_not_certainty():
    estimate = share([True] * 20, range(20))
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.839, 1, 1), abs=1e-3)


def test_errors_that_come_from_one_speaker_widen_the_interval():
    speakers = np.arange(1000) // 100
    bunched, spread = share(speakers == 0, speakers), share(np.arange(1000) % 10 == 0, speakers)
    assert bunched.value == spread.value
    assert bunched.high - bunched.low > 5 * (spread.high - spread.low)


def test_the_intervals_cover_the_true_rates_when_speakers_differ():
    random, (enrolled, spoken) = np.random.default_rng(0), np.divmod(np.arange(900).repeat(6), 30)
    truth = {
        "false_accepts": NormalDist(0, 1.5**0.5).cdf(-1.5),
        "false_rejects": NormalDist(0, 2**0.5).cdf(-1.5),
    }
    covered = dict.fromkeys(truth, 0)
    for _ in range(40):
        people = random.normal(0, 0.5, 30)
        scores = (
            random.normal(size=len(spoken)) + people[enrolled] + people[spoken] + 3 * (enrolled == spoken)
        )
        figures = measure(scores, enrolled, spoken, 1.5, resamples=150)
        for name, rate in truth.items():
            covered[name] += figures[name].low <= rate <= figures[name].high
    assert min(covered.values()) >= 35
