from dataclasses import replace

import numpy as np
import pytest

from voxseal_biometrics.evaluation import vectors
from voxseal_biometrics.evaluation.datasets import Dataset, Trials, read_dataset
from voxseal_biometrics.evaluation.scoring import evaluate
from voxseal_errors import InputError

SPEAKERS = ("ls1284", "ls237", "ls2412", "ls1320", "ls1701", "ls2086")


@pytest.fixture(scope="module")
def clips(speech):
    """Three women, then three men: each with two seconds from one day, and two from another."""
    every = read_dataset(speech / "manifest.csv", split="calibrate").clips
    days = ({clip.session: clip for clip in every if clip.speaker == name}.values() for name in SPEAKERS)
    return [replace(clip, span=(0.3, 2.3)) for day in days for clip in list(day)[:2]]


@pytest.fixture(scope="module")
def scores(clips, campplus):
    templates = [campplus.template([(clip.audio(), 16_000)]) for clip in clips[::2]]
    return np.array(templates) @ np.array([campplus.embed((clip.audio(), 16_000)) for clip in clips[1::2]]).T


def test_the_figures_are_those_of_the_model_and_impostors_come_from_the_group(clips, campplus, scores):
    found = evaluate(Dataset(clips), campplus, threshold=0.1, workers=2)
    assert list(found.groups) == ["everyone", "men", "women"]
    for name, part in {"everyone": scores, "women": scores[:3, :3], "men": scores[3:, 3:]}.items():
        group, impostor = found.groups[name], part[~np.eye(len(part), dtype=bool)]
        assert group.genuine == pytest.approx(part.diagonal(), abs=1e-5)
        assert group.impostor == pytest.approx(impostor, abs=1e-5)
        assert group.figures["false_accepts"].value == pytest.approx(np.mean(impostor >= 0.1))
        assert group.figures["top_1"].value == np.mean(part.argmax(axis=0) == np.arange(len(part)))
        assert ("top_5" in group.figures) == (name == "everyone")
    accepted = (scores >= 0.1).sum(axis=1) - (scores.diagonal() >= 0.1)
    assert {s.name: s.false_accepts for s in found.speakers} == dict(zip(SPEAKERS, accepted, strict=True))
    assert accepted.any() and not found.notes


def test_refused_audio_counts_as_a_miss_and_never_as_a_stopped_impostor(clips, campplus):
    spoiled = [replace(clip, span=(0, 0.01)) if place in (0, 3) else clip for place, clip in enumerate(clips)]
    found = evaluate(Dataset(spoiled[:6]), campplus, threshold=-1)
    assert [(r.role, r.speaker) for r in found.refusals] == [("enrollment", "ls1284"), ("probe", "ls237")]
    values = {name: figure.value for name, figure in found.overall.figures.items()}
    assert (values["false_rejects"], values["false_accepts"], values["top_1"]) == pytest.approx(
        (2 / 3, 1, 1 / 3)
    )
    assert len(found.overall.impostor) == 3


def test_named_trials_are_the_only_ones_scored(clips, campplus, scores):
    named = Trials([(0,), (2,)], np.array([0, 0, 1, 1]), np.array([1, 3, 3, 7]))
    found = evaluate(Dataset(clips[:8], named), campplus)
    assert found.threshold == campplus.threshold
    assert found.overall.genuine == pytest.approx([scores[0, 0], scores[1, 1]], abs=1e-5)
    assert found.overall.impostor == pytest.approx([scores[0, 1], scores[1, 3]], abs=1e-5)
    assert found.groups["women"].impostor == pytest.approx([scores[0, 1]], abs=1e-5)
    assert found.notes == ["Groups with no genuine or no impostor trials: men."]


def test_data_that_can_give_no_rate_is_refused(clips, campplus):
    with pytest.raises(InputError, match="at least two speakers"):
        evaluate(Dataset(clips[:2]), campplus)
    with pytest.raises(InputError, match="The first refusal: the recording lasts only"):
        evaluate(Dataset([replace(clip, span=(0, 0.01)) for clip in clips]), campplus)
    with pytest.raises(InputError, match="threshold from -1 to 1"):
        evaluate(Dataset(clips), campplus, threshold=float("nan"))


def test_scoring_in_blocks_gives_the_scores_and_ranks_of_one_product(monkeypatch):
    monkeypatch.setattr(vectors, "_BLOCK", 64)
    random = np.random.default_rng(0)
    templates, probes = (
        vectors.Vectors(random.integers(-3, 4, (n, 8)).astype(np.float32), np.ones(n, bool), {})
        for n in (20, 50)
    )
    own, probe, product = random.integers(20, size=50), np.arange(50), probes.rows @ templates.rows.T
    assert np.array_equal(vectors.score(templates, own, probes, probe), product[probe, own])
    ranks = (product >= product[probe, own, None]).sum(axis=1)
    assert np.array_equal(vectors.rank(templates, np.arange(20), own, probes, probe), ranks)
