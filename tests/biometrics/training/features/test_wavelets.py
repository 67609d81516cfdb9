import numpy as np
import pytest
import pywt

from tests.biometrics.training.signals import noise, through, tone

FRAMES = through("framing", noise(0.1))
PADDED = np.pad(FRAMES, ((0, 0), (0, 16)))


def log_energies(bands):
    return np.log([np.sum(band**2, 1) for band in bands]).T


def test_dwt_energies_agree_with_pywavelets_and_add_up_to_the_frames():
    logs = through("dwt", FRAMES, wavelet="db4", levels=5)
    assert np.allclose(logs, log_energies(pywt.wavedec(PADDED, "db4", "periodization", 5)), atol=1e-4)
    assert np.exp(logs).sum(1) == pytest.approx(np.sum(FRAMES**2, 1), rel=1e-4)


def test_packet_energies_agree_with_pywavelets():
    nodes = pywt.WaveletPacket(PADDED, "db8", "periodization", 5).get_level(5, "freq")
    assert np.allclose(
        through("wavelet-packets", FRAMES, levels=5), log_energies(n.data for n in nodes), atol=1e-4
    )


@pytest.mark.parametrize("band", [1, 2, 6, 13])
def test_packets_are_in_order_of_frequency(band):
    assert through("wavelet-packets", tone(500 * band + 250), levels=4).mean(0).argmax() == band
