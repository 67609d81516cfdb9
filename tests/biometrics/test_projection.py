import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxseal_biometrics.pack import load_pack
from voxseal_biometrics.projection import SCALE, SHARED, Projection, qualities
from voxseal_biometrics.voice import Voice

PROJECTION = Projection.from_tensors(load_pack("campplus").projection())


@st.composite
def voices(draw):
    """Any embedding, up to the one that is charged or credited the most, under any quality."""
    noise = np.random.default_rng(draw(st.integers(0, 3))).normal(size=192) / 14
    direction = noise * draw(st.floats(0.01, 1)) + PROJECTION.crowding * draw(st.floats(-20, 20))
    quality = draw(st.tuples(st.floats(0.1, 3000), st.floats(0, 1), st.floats(0, 90)))
    return Voice((direction / np.linalg.norm(direction)).astype(np.float32), *quality)


@given(voices())
def test_every_vector_uses_most_of_the_unit_ball_and_stays_inside(voice):
    for vector in (PROJECTION.templates([voice])[0], PROJECTION.probes([voice])[0]):
        assert 0.9 < np.linalg.norm(vector.astype(np.float64)) <= 1


@given(voices(), voices())
def test_the_inner_product_is_the_calibrated_score_or_nearer_to_zero(enrolled, spoken):
    (t, p), (first, second) = PROJECTION.directions([enrolled, spoken]), qualities([enrolled, spoken])
    offsets = (
        (t + p) @ PROJECTION.crowding
        + first @ PROJECTION.template_weights
        + second @ PROJECTION.probe_weights
    )
    expected = SCALE * (t @ p - offsets - (first * second)[SHARED] @ PROJECTION.shared_weights)
    template, probe = PROJECTION.templates([enrolled])[0], PROJECTION.probes([spoken])[0]
    if max(np.linalg.norm(template), np.linalg.norm(probe)) < 0.999:
        assert template @ probe == pytest.approx(expected, abs=1e-5)
    assert template @ probe <= max(expected, 0) + 1e-5
