"""Back ends on voices drawn from a known two-covariance model."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale

from voxseal_biometrics.evaluation.metrics import equal_error_rate
from voxseal_biometrics.projection import Projection
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.scoring import METHODS
from voxseal_biometrics.training.scoring.plda import fit_two_covariance
from voxseal_biometrics.utterances import Utterance
from voxseal_errors import InputError

BETWEEN = np.array([0.1, 0.5, 1, 2, 4, 8, 12, 20])
MIXING = np.random.default_rng(0).normal(size=(8, 8))


def voices(people, clips, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(people, 1, 8)) * BETWEEN**0.5 + rng.normal(size=(people, clips, 8))
    return points.reshape(-1, 8) @ MIXING + 3, [str(index // clips) for index in range(people * clips)]


def tensors(vectors):
    return list(torch.tensor(vectors, dtype=torch.float32))


TRAINING, SPEAKERS = voices(150, 4, 1)
ENROLLED, PROBES = (tensors(voices(30, 2, 2)[0][side::2]) for side in (0, 1))


def fitted(name, **options):
    torch.manual_seed(0)
    back_end = METHODS[name](8, **options)
    back_end.fit(tensors(TRAINING), SPEAKERS, RunConfig())
    return back_end.requires_grad_(False)


def scores(back_end, enrolled=ENROLLED, probes=PROBES):
    return back_end.score([back_end.enroll([one]) for one in enrolled], probes)


@pytest.mark.parametrize("name", METHODS)
def test_a_back_end_tells_unseen_speakers_apart_one_trial_at_a_time_and_after_loading(name):
    options = {"steps": 100} if name == "neural" else {}
    all_at_once = scores(back_end := fitted(name, **options))
    assert equal_error_rate(all_at_once.diagonal(), all_at_once[~np.eye(30, dtype=bool)]) < 0.25

    (loaded := METHODS[name](8, **options)).load_state_dict(back_end.state_dict())
    assert scores(loaded, ENROLLED[3:4], PROBES[5:6]).item() == pytest.approx(all_at_once[3, 5], abs=1e-4)


def test_lda_and_pca_find_the_axes_that_scikit_learn_does():
    theirs = {
        "lda": LinearDiscriminantAnalysis(n_components=3).fit_transform(TRAINING, SPEAKERS),
        "pca": PCA(3).fit_transform(scale(TRAINING)),
    }
    for name, options in {"lda": {"shrinkage": 1e-9}, "pca": {}}.items():
        ours = fitted(name, dimensions=3, **options)(torch.stack(tensors(TRAINING))).numpy()
        assert np.abs(np.corrcoef(ours.T, theirs[name].T).diagonal(3)) == pytest.approx(1, abs=1e-4)
        assert ours.mean(0) == pytest.approx(0, abs=1e-4)


def test_plda_recovers_the_speakers_variances_from_two_clips_each():
    _, _, between = fit_two_covariance(*voices(6000, 2, 3))
    assert between == pytest.approx(BETWEEN, rel=0.1, abs=0.07)


def test_plda_scores_the_log_likelihood_ratio_of_its_gaussians():
    plda = fitted("plda")
    back = np.linalg.inv(plda.axes.double().numpy())
    between, total = (back.T * (plda.between.numpy() + extra) @ back for extra in (0, 1))
    pairs = torch.cat([plda.directions(side) - plda.centre for side in (ENROLLED, PROBES)], 1).numpy()
    one, two = (
        multivariate_normal(cov=np.block([[total, shared], [shared, total]])).logpdf(pairs)
        for shared in (between, 0 * between)
    )
    assert scores(plda).diagonal() == pytest.approx(one - two, abs=1e-3)


def test_two_vectors_inside_the_unit_ball_keep_the_order_of_plda():
    plda = fitted("plda")

    def as_voices(encodings):
        return [
            Utterance(vector, 1 + index, index % 2, 20)
            for index, vector in enumerate(plda.directions(encodings).numpy())
        ]

    stored = Projection.from_tensors(plda.projection().scaled_to(as_voices(tensors(TRAINING))).tensors())
    templates, probes = stored.templates(as_voices(ENROLLED)), stored.probes(as_voices(PROBES))
    ratios, products = scores(plda).ravel(), (templates @ probes.T).ravel()
    slope, intercept = np.polyfit(ratios, products, 1)
    assert slope > 0 and products == pytest.approx(slope * ratios + intercept, abs=1e-5)
    assert 0.8 < np.linalg.norm([*templates, *probes], axis=1).max() < 1
    assert np.median(products.reshape(30, 30).diagonal()) > 0.1, "thresholds are above zero"


def test_as_norm_standardises_each_side_by_its_nearest_cohort_scores():
    cohort = fitted("cohort", nearest=10)
    sides = cohort.lda.directions([ENROLLED[0], PROBES[1]]).numpy()
    nearest = np.sort(sides @ cohort.cohort.numpy().T)[:, -10:]
    expected = np.mean((sides[0] @ sides[1] - nearest.mean(1)) / nearest.std(1, ddof=1))
    assert len(cohort.cohort) == 150 and scores(cohort)[0, 1] == pytest.approx(expected, rel=1e-4)


def test_frames_or_one_clip_a_speaker_are_refused():
    with pytest.raises(InputError, match="not frames"):
        METHODS["lda"](8).fit([torch.zeros(5, 8)] * 4, list("aabb"), RunConfig())
    with pytest.raises(InputError, match="several clips each"):
        METHODS["lda"](8).fit(ENROLLED[:3], list("abc"), RunConfig())
