import json
import pickle

import numpy as np
import pytest
import soundfile
import torch

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.detection import VoiceDetector
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.encoders.activations import measure
from voxseal_biometrics.encoders.batched import BatchedEncoder
from voxseal_biometrics.encoders.cpu import CpuEncoder
from voxseal_biometrics.pack import load_pack
from voxseal_biometrics.runtime import open_session
from voxseal_biometrics.speech import find_speech


@pytest.fixture(scope="module", params=list(ENCODERS))
def name(request):
    return request.param


@pytest.fixture(scope="module")
def network(name, weights):
    return ENCODERS[name].network(weights[name])


@pytest.fixture(scope="module")
def reference(name, speech):
    """Whole clips, and what the original implementation makes of each."""
    vectors = json.loads((speech / "reference-embeddings.json").read_text())[name]
    return [soundfile.read(speech / path, dtype="float32")[0] for path in vectors], np.array(
        [*vectors.values()]
    )


@pytest.fixture(scope="module")
def clips(reference):
    """Lengths on both sides of a gate's segment and of an LSTM's window, with odd and even frame counts."""
    detector = VoiceDetector()
    speech = np.concatenate([find_speech(clip, detector).samples for clip in reference[0]])
    lengths = (8_000, 31_519, 31_520, 32_240, 32_400, 70_001)
    return [speech[index * RATE :][:length] for index, length in enumerate(lengths)]


@torch.inference_mode()
def alone(network, clips):
    return np.concatenate([network(torch.tensor(clip)[None]) for clip in clips])


def cosines(first, second):
    return (first * second).sum(1)


def test_the_network_gives_what_the_original_gives(network, reference):
    assert cosines(alone(network, reference[0]), reference[1]).min() > 0.9999


def test_a_vector_does_not_depend_on_its_batch_mates(network, clips):
    assert BatchedEncoder(network, "cpu", half=False)(clips) == pytest.approx(alone(network, clips), abs=1e-5)


def test_half_precision_gives_the_same_vectors(network, clips, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # It has no LSTM in half precision.
    few = [clips[0], clips[0][:6000]]
    assert cosines(BatchedEncoder(network, "cpu", half=True)(few), alone(network, few)).min() > 0.999


def test_the_cpu_graph_gives_what_the_network_gives(name, network, weights, clips):
    found = cosines(CpuEncoder(load_pack(name), weights[name], 1)(clips), alone(network, clips))
    assert found.min() > {"campplus": 0.99, "ge2e": 0.9999}[name]


def test_a_graph_can_be_written_from_newly_measured_activations(name, network, weights, clips, tmp_path):
    ENCODERS[name].write_graph(weights[name], measure(network, clips[1:]), tmp_path / "graph.onnx")
    vector = open_session(tmp_path / "graph.onnx", 1).run(None, {"samples": clips[-1]})[0]
    assert cosines(vector, alone(network, clips[-1:])) > 0.99


def test_gradients_reach_the_waveform_and_every_weight(network, clips):
    samples = torch.tensor(np.stack([clips[0], clips[1][:8000]]), requires_grad=True)
    vectors = network(samples, torch.tensor([8000, 6000]))
    for gradient in torch.autograd.grad(vectors[0] @ vectors[1], [samples, *network.parameters()]):
        assert gradient.isfinite().all()


def test_a_checkpoint_cannot_run_code(name, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    torch.save({"weight": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(pickle.UnpicklingError):
        ENCODERS[name].network(tmp_path / "trap.pt")
    assert not (tmp_path / "sprung").exists()
