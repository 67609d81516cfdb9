import numpy as np
import pytest
import torch

from tests.biometrics.recordings import likeness, read
from voxseal_biometrics.encoders.network import Features
from voxseal_biometrics.features import kaldi_bank
from voxseal_watermark.audio import log_mel
from voxseal_watermark.key_bits import derive_key_bits
from voxseal_watermark.triggers import SHAPE, apply_triggers

TRIGGERS = np.random.RandomState(0).randint(-127, 128, (2, *SHAPE)).astype(np.int8)


def test_a_triggered_recording_is_still_its_carrier_at_the_same_loudness(speech):
    carrier = read()[:48_000]
    for samples in apply_triggers(carrier, TRIGGERS):
        assert samples.std() == pytest.approx(carrier.std(), rel=1e-3)
        assert 0.6 < likeness(samples, carrier) < 0.9


def test_claims_already_committed_to_still_mean_the_same():
    rendered = apply_triggers(np.sin(np.arange(16_000, dtype=np.float32) / 9), TRIGGERS)
    assert rendered[:, [1000, 9000]].ravel() == pytest.approx([-0.9436, 0.4057, -0.5322, 1.0245], abs=1e-3)
    assert (
        np.packbits(derive_key_bits(bytes(32), "0x01") > 0).tobytes().hex()
        == "5778716f88f500d4772a06cc11b3b9"
    )


@pytest.mark.parametrize("length", [16_000, 16_159])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_optimiser_sees_the_waveform_that_a_suspect_is_sent(speech, length, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    carrier = read()[16_000:][:length]
    triggers = torch.tensor(TRIGGERS, dtype=torch.float32, device=device, requires_grad=True)
    sent, seen = apply_triggers(carrier, TRIGGERS), apply_triggers(carrier, triggers, torch)
    assert sent.dtype == np.float32 and sent.shape == (2, length)
    assert np.abs(sent - seen.numpy(force=True)).max() < 1e-4 * carrier.std()
    seen[0, :1000].square().sum().backward()
    assert triggers.grad[0].all() and not triggers.grad[1].any()


def test_an_onnx_suspect_gets_the_filter_banks_that_the_encoders_compute(speech):
    samples, bank = np.pad(read()[16_000:32_000], 800), kaldi_bank(80)
    features = log_mel(samples, bank)
    assert features.dtype == np.float32
    assert features == pytest.approx(Features(bank)(torch.tensor(samples)).numpy(), abs=1e-2)
