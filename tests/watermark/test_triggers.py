import numpy as np
import pytest

from tests.biometrics.recordings import likeness, read
from voxseal_watermark.pairing import toss
from voxseal_watermark.triggers import SHAPE, render

TRIGGERS = np.random.RandomState(0).randint(-127, 128, (2, *SHAPE)).astype(np.int8)


def test_a_triggered_recording_is_still_its_carrier_at_the_same_loudness(speech):
    carrier = read()[:48_000]
    for samples in render(carrier, TRIGGERS):
        assert samples.std() == pytest.approx(carrier.std(), rel=1e-3)
        assert 0.6 < likeness(samples, carrier) < 0.9


def test_claims_already_committed_to_still_mean_the_same():
    rendered = render(np.sin(np.arange(16_000, dtype=np.float32) / 9), TRIGGERS)
    assert rendered[:, [1000, 9000]].ravel() == pytest.approx([-0.9436, 0.4057, -0.5322, 1.0245], abs=1e-3)
    assert np.packbits(toss(bytes(32), "0x01") > 0).tobytes().hex() == "5778716f88f500d4772a06cc11b3b9"
