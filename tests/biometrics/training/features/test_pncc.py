import numpy as np
import pytest

from tests.biometrics.training.signals import noise, talk, through
from voxseal_biometrics.training.features.pncc import _suppress


def suppressed(*stretches):
    power = np.concatenate([np.full(frames, float(level)) for level, frames in stretches])[:, None]
    _suppress(power, kept := np.empty_like(power))
    return kept[:, 0]


def test_steady_noise_fades_at_the_pace_of_the_lower_envelope():
    # The floor, which halves its distance every frame, trails the remainder by one frame.
    assert suppressed((1, 2000))[[500, 1999]] == pytest.approx(0.1 * 0.999 ** np.array([500, 1999]), rel=1e-4)


def test_an_onset_passes_and_what_follows_a_peak_is_masked_until_that_has_decayed():
    kept = suppressed((1e-6, 5), (100, 1), (50, 10))[5:]
    assert kept[:5] == pytest.approx([100, 20, 20 * 0.85, 20 * 0.85**2, 20 * 0.85**3], rel=0.01)
    assert kept[5:] == pytest.approx(50, rel=0.02)


def test_pncc_do_not_depend_on_the_level(speech):
    assert np.allclose(through("pncc", talk(speech) / 30), through("pncc", talk(speech)), atol=1e-3)


def test_white_noise_disturbs_pncc_less_than_mfcc(speech):
    def disturbance(name):
        clean = through(name, talk(speech))[:, 1:13]
        noisy = through(name, talk(speech) + noise(2, level=talk(speech).std() / 3))[:, 1:13]
        return np.square(noisy - clean).mean() / clean.var(0).mean()

    assert disturbance("pncc") < 0.75 * disturbance("mfcc")
