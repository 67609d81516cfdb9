import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxseal_biometrics.pack import load_pack
from voxseal_biometrics.projection import SCALE, SHARED, Projection, quality_measures
from voxseal_biometrics.utterances import Utterance

PROJECTION = Projection.from_tensors(load_pack("campplus").projection())


@st.composite
def utterances(draw):
    """Any embedding, up to the one with the largest cohort offset, under any quality."""
    noise = np.random.default_rng(draw(st.integers(0, 3))).normal(size=192) / 14
    direction = noise * draw(st.floats(0.01, 1)) + PROJECTION.cohort_weights * draw(st.floats(-20, 20))
    quality = draw(st.tuples(st.floats(0.1, 3000), st.floats(0, 1), st.floats(0, 90)))
    return Utterance((direction / np.linalg.norm(direction)).astype(np.float32), *quality)


def test_a_projection_is_stored_under_the_names_that_released_packs_have():
    stored = load_pack("campplus").projection()
    assert np.array_equal(PROJECTION.cohort_weights, stored["crowding"])
    assert PROJECTION.tensors().keys() == stored.keys()


@given(utterances())
def test_every_vector_uses_most_of_the_unit_ball_and_stays_inside(utterance):
    for vector in (PROJECTION.templates([utterance])[0], PROJECTION.probes([utterance])[0]):
        assert 0.9 < np.linalg.norm(vector.astype(np.float64)) <= 1


@given(utterances(), utterances())
def test_the_inner_product_is_the_calibrated_score_or_nearer_to_zero(enrolled, spoken):
    (t, p), (first, second) = PROJECTION.directions([enrolled, spoken]), quality_measures([enrolled, spoken])
    offsets = (
        (t + p) @ PROJECTION.cohort_weights
        + first @ PROJECTION.template_weights
        + second @ PROJECTION.probe_weights
    )
    expected = SCALE * (t @ p - offsets - (first * second)[SHARED] @ PROJECTION.shared_weights)
    template, probe = PROJECTION.templates([enrolled])[0], PROJECTION.probes([spoken])[0]
    if max(np.linalg.norm(template), np.linalg.norm(probe)) < 0.999:
        assert template @ probe == pytest.approx(expected, abs=1e-5)
    assert template @ probe <= max(expected, 0) + 1e-5
