import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from tests.biometrics.training.signals import decibels, noise, talk, through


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
