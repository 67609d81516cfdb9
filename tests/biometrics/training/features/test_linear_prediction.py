import numpy as np
import pytest
import torch
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter, lfilter_zi

from tests.biometrics.training.signals import decibels, noise, stage, talk, through
from voxseal_biometrics.training.features.linear_prediction import equal_loudness
from voxseal_biometrics.training.features.spectrum import critical_band_bank


def solved(frame, order):
    correlation = np.correlate(frame, frame, "full")[len(frame) - 1 :][: order + 1]
    correlation[0] *= 1 + 1e-6
    weights = solve_toeplitz(correlation[:-1], correlation[1:])
    return weights, correlation[0] - weights @ correlation[1:]


@pytest.mark.parametrize(("length", "order"), [(400, 18), (512, 12), (400, 1)])
def test_lpc_agree_with_scipys_toeplitz_solver(speech, length, order):
    frames = through("framing", talk(speech), length=length, emphasis=0.97)[::10]
    expected = np.squeeze([solved(frame, order)[0] for frame in frames])
    assert np.allclose(through("lpc", frames, order=order), expected, atol=1e-4)


def test_lpcc_are_the_cepstrum_of_the_all_pole_spectrum_also_past_its_order(speech):
    frames = through("framing", talk(speech), emphasis=0.97)[::10]
    for frame, cepstra in zip(frames, through("lpcc", frames, order=12, cepstra=20), strict=True):
        weights, error = solved(frame, 12)
        spectrum = error / np.abs(np.fft.rfft([1, *-weights], 8192)) ** 2
        assert cepstra == pytest.approx(np.fft.irfft(np.log(spectrum))[:20], abs=1e-3)


def test_the_residual_is_the_excitation_of_a_resonator_that_changes_halfway():
    source = noise(1)[:15_999]
    voiced = np.r_[lfilter([1], [1, -1.6, 0.9], source[:8000]), lfilter([1], [1, 0.9, 0.8], source[8000:])]
    residual = through("lpc-residual", voiced, order=2)
    assert decibels(residual[:7840], source[:7840]) > 14
    assert decibels(residual[8160:], source[8160:]) > 14


CENTRES = np.linspace(0, 6 * np.arcsinh(8000 / 600), 21)


def test_a_critical_band_is_flat_for_one_bark_and_steeper_above_than_below():
    barks = CENTRES[10] + np.array([-2.6, -1.5, -0.5, 0.5, 0.9, 1.4])
    assert critical_band_bank(600 * np.sinh(barks / 6), 21)[:, 10] == pytest.approx([0, 0.1, 1, 1, 0.1, 0])


def test_equal_loudness_turns_at_400_1200_3100_and_5000_hertz():
    hertz = np.geomspace(50, 8000, 20)
    first, second, third = (hertz**2 + corner**2 for corner in (400, 1200, 3100))
    expected = (hertz**2 / first) ** 2 * second / third / (1 + (hertz / 5000) ** 6)
    assert equal_loudness(hertz) == pytest.approx(expected, rel=0.01)


def test_the_plp_model_has_the_autocorrelation_of_the_auditory_spectrum(speech):
    frame = through("framing", talk(speech))[60:61]
    energy = np.abs(np.fft.rfft(frame[0], 512)) ** 2 @ critical_band_bank(np.arange(257) * 8000 / 256, 21)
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
    filter_energies = stage("rasta-plp").filter_energies(torch.tensor(logs).float().exp()[None, :, None])
    assert np.allclose(filter_energies.log().flatten(), expected, atol=1e-5)


def test_a_steady_channel_moves_plp_and_hardly_rasta_plp(speech):
    clips = talk(speech), lfilter([1, 0.7], 1, talk(speech))
    plain, rasta = (
        np.abs(np.subtract(*(through(name, x) for x in clips))).mean() for name in ("plp", "rasta-plp")
    )
    assert rasta < plain / 10
