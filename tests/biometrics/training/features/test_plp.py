import numpy as np
import pytest
import torch
from scipy.signal import lfilter, lfilter_zi

from tests.biometrics.training.signals import noise, stage, talk, through
from voxseal_biometrics.training.features.banks import critical_bands
from voxseal_biometrics.training.features.plp import equal_loudness

CENTRES = np.linspace(0, 6 * np.arcsinh(8000 / 600), 21)


def test_a_critical_band_is_flat_for_one_bark_and_steeper_above_than_below():
    barks = CENTRES[10] + np.array([-2.6, -1.5, -0.5, 0.5, 0.9, 1.4])
    assert critical_bands(600 * np.sinh(barks / 6), 21)[:, 10] == pytest.approx([0, 0.1, 1, 1, 0.1, 0])


def test_equal_loudness_turns_at_400_1200_3100_and_5000_hertz():
    hertz = np.geomspace(50, 8000, 20)
    first, second, third = (hertz**2 + corner**2 for corner in (400, 1200, 3100))
    expected = (hertz**2 / first) ** 2 * second / third / (1 + (hertz / 5000) ** 6)
    assert equal_loudness(hertz) == pytest.approx(expected, rel=0.01)


def test_the_plp_model_has_the_autocorrelation_of_the_auditory_spectrum(speech):
    frame = through("framing", talk(speech))[60:61]
    energy = np.abs(np.fft.rfft(frame[0], 512)) ** 2 @ critical_bands(np.arange(257) * 8000 / 256, 21)
    loudness = (energy * equal_loudness(600 * np.sinh(CENTRES / 6)))[1:-1] ** 0.33
    expected = np.fft.irfft(np.pad(loudness, 1, "edge"))[:15]

    cepstra = through("plp", frame)[0]
    # The inverse of a minimum-phase filter has the opposite cepstrum, and this one ends at the order.
    inverse = np.fft.irfft(np.exp(-np.fft.rfft([0, *cepstra[1:]], 4096)))[:15]
    model = np.exp(cepstra[0]) / np.abs(np.fft.rfft(inverse, 4096)) ** 2
    assert np.fft.irfft(model)[:15] == pytest.approx(expected, abs=1e-4 * expected[0])


def test_the_rasta_filter_agrees_with_scipys_recursion():
    logs, band_pass = noise(level=2)[:600], ([0.2, 0.1, 0, -0.1, -0.2], [1, -0.94])
    expected = lfilter(*band_pass, logs, zi=lfilter_zi(*band_pass) * logs[0])[0]
    adapted = stage("rasta-plp").adapted(torch.tensor(logs).float().exp()[None, :, None])
    assert np.allclose(adapted.log().flatten(), expected, atol=1e-5)


def test_a_steady_channel_moves_plp_and_hardly_rasta_plp(speech):
    clips = talk(speech), lfilter([1, 0.7], 1, talk(speech))
    plain, rasta = (
        np.abs(np.subtract(*(through(name, x) for x in clips))).mean() for name in ("plp", "rasta-plp")
    )
    assert rasta < plain / 10
