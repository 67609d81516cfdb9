import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import signal

from tests.biometrics.training.tiny_networks import BANDS, PLAIN, error, same_weights, tiny, trained
from voxseal_biometrics.training.neural import METHODS, waveform
from voxseal_biometrics.training.neural.convolutional import SelfAttention
from voxseal_biometrics.training.neural.layers import Conv2d, StatisticsPooling, WindowedRnn
from voxseal_errors import InputError

SIZES = {"vgg": {"channels": 4, "steps": 50, "rate": 0.005}, "resnet-attention": {"channels": 4}}


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("campplus", "ge2e")])
def test_it_learns_to_tell_real_speakers_apart_and_takes_any_length(speech, name):
    options = PLAIN | {"steps": 30, "rate": 0.01} | SIZES.get(name, {})
    if name == "rbm" or name.endswith("autoencoder"):
        options |= {"pretraining": 5, "channels": 32}
    network, extract = trained(name, **options)
    assert error(network, extract) < 0.75 * error(*tiny(name, **options))
    for samples in (800, 20_001):
        waves = torch.randn(2, samples) / 10
        assert torch.allclose(network(extract(waves))[1], network(extract(waves[1:]))[0], atol=1e-3)
        assert network(extract(waves)).shape == (2, network.width)


def test_a_network_says_which_front_end_it_needs():
    with pytest.raises(InputError, match="such as log-mel"):
        METHODS["x-vector"](1)
    with pytest.raises(InputError, match="takes the raw waveform"):
        METHODS["sincnet"](40)


def test_an_x_vectors_frame_layers_span_fifteen_frames():
    frames = torch.randn(1, 41, BANDS, requires_grad=True)
    tiny(channels=64)[0].layers[:-3](frames)[0, 20].sum().backward()
    assert frames.grad[0].any(1).nonzero().flatten().tolist() == list(range(13, 28))


def test_a_d_vector_is_the_mean_direction_of_frames_that_each_see_eleven():
    network, frames = tiny("d-vector", channels=64)[0], torch.randn(1, 41, BANDS, requires_grad=True)
    each = network.training_embeddings(frames)[0]
    assert torch.allclose(network(frames)[0], sum(one / one.norm() for one in each) / 11, atol=1e-6)
    each[5].sum().backward()
    assert frames.grad[0].any(1).nonzero().flatten().tolist() == list(range(15, 26))


def test_vgg_at_full_width_has_the_convolutions_of_the_papers_configuration_b():
    layers = METHODS["vgg"](BANDS, channels=64).layers
    kinds = torch.nn.Conv2d, torch.nn.MaxPool2d
    found = [getattr(one, "out_channels", "pool") for one in layers if isinstance(one, kinds)]
    assert found == [64, 64, "pool", 128, 128, "pool", 256, 256, "pool", 512, 512, "pool", 512, 512]
    assert {one.kernel_size for one in layers if isinstance(one, kinds[0])} == {(3, 3)}


def test_a_cnn_gru_remembers_its_windows_past_and_sees_only_as_far_ahead_as_its_convolutions():
    frames = torch.randn(1, 96, BANDS, requires_grad=True)
    tiny("cnn-gru", channels=64, seconds=0.5)[0].layers[:-3](frames)[0, 20].sum().backward()
    # An output is four frames on from the last, the window starts at output 12, and the convolutions reach 4 frames.
    assert frames.grad[0].any(1).nonzero().flatten().tolist() == list(range(44, 85))


def test_statistics_pooling_has_torchs_values_and_gradients():
    frames, weights = torch.randn(2, 30, 4, requires_grad=True), torch.randn(8)
    ours, theirs = StatisticsPooling()(frames), torch.cat([frames.mean(1), frames.std(1, correction=0)], 1)
    assert torch.allclose(ours, theirs, atol=1e-4)
    assert torch.allclose(
        *(torch.autograd.grad((one * weights).sum(), frames)[0] for one in (ours, theirs)), atol=1e-4
    )


def test_only_the_j_vector_learns_from_the_text(speech):
    d, j, deaf = (
        trained(name, **PLAIN, **options)[0].state_dict()
        for name, options in (("d-vector", {}), ("j-vector", {}), ("j-vector", {"text": 1e-30}))
    )
    assert not same_weights(j, d) and not same_weights(j, deaf)


def test_a_recurrent_layer_reads_each_window_afresh_and_the_last_one_ends_with_the_recording():
    cells, frames = torch.nn.LSTM(3, 4, batch_first=True), torch.randn(2, 12, 3)
    expected = torch.stack([cells(frames[:, start : start + 5])[0][:, -1] for start in (0, 5, 7)], 1)
    assert torch.allclose(WindowedRnn(cells, 5, last=True)(frames), expected, atol=1e-6)


def test_attention_takes_the_frame_that_it_scores_highest():
    attention, frames = SelfAttention(2, 1), torch.tensor([[[0.0, 5], [9, 7], [0, 3]]])
    weights = {
        "0.weight": torch.tensor([[1.0, 0]]),
        "0.bias": torch.zeros(1),
        "2.weight": torch.full((4, 1), 50.0),
    }
    attention.scores.load_state_dict(weights)
    assert torch.allclose(attention(frames), frames[:, 1].expand(1, 4, 2))


@pytest.mark.parametrize(("centre", "bandwidth"), [(300, 60), (1000, 200), (6000, 900)])
def test_the_filters_are_scipys_band_pass_and_its_resonator_run_both_ways(centre, bandwidth):
    cycles = torch.tensor([[[centre]], [[bandwidth]]]) / 16000
    band = [centre - bandwidth / 2, centre + bandwidth / 2]
    sinc = waveform.SincBank()
    expected = signal.firwin(waveform.TAPS, band, pass_zero=False, scale=False, fs=16000)
    assert np.allclose((sinc.responses(*cycles) * sinc.window)[0], expected, atol=1e-5)
    click = signal.unit_impulse(4001, "mid")
    expected = signal.filtfilt(*signal.iirpeak(centre, centre / bandwidth, fs=16000), click)[
        2000 - 127 : 2000 + 128
    ]
    assert np.allclose(waveform.ResonatorBank().responses(*cycles)[0], expected, atol=1e-5)


def test_the_quick_convolution_is_the_plain_one():
    waves, kernels = torch.randn(2, 1003), torch.randn(3, waveform.TAPS)
    plain = torch.conv1d(waves[:, None], kernels[:, None], stride=waveform.STRIDE, padding=waveform.TAPS // 2)
    assert torch.allclose(waveform.strided_filter(waves, kernels)[..., 0], plain, atol=1e-3)


_NARROW_BACKWARD_PASSES = """
import torch
from voxseal_biometrics.training.neural import METHODS, layers

for channels in (2, 4, 7):
    resnet = METHODS["resnet-attention"](20, channels=channels)
    tdnn = torch.nn.Sequential(layers.FramesToChannels(), *layers.tdnn_block(channels, channels, stride=2))
    for frames in (23, 48, 99):
        resnet(torch.randn(16, frames, 20)).sum().backward()
        tdnn(torch.randn(16, frames, channels, requires_grad=True)).sum().backward()
"""


def test_narrow_networks_train_on_a_processor_without_avx512():
    """In a process of its own, because oneDNN reads the limit once and the failure is a crash."""
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "OMP_NUM_THREADS": "1"}
    child = subprocess.run([sys.executable, "-c", _NARROW_BACKWARD_PASSES], env=limited, capture_output=True)
    assert child.returncode == 0, child.stderr.decode()


@pytest.mark.parametrize("stride", [(2, 2), (3, 1)])
def test_a_strided_pointwise_convolution_has_torchs_parameters_and_values(stride):
    ours, theirs = Conv2d(4, 8, 1, stride), torch.nn.Conv2d(4, 8, 1, stride)
    ours.load_state_dict(theirs.state_dict())
    image = torch.randn(2, 4, 11, 6)
    assert torch.allclose(ours(image), theirs(image), atol=1e-6)
