import json

import numpy as np
import pytest
import soundfile
import torch

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders import ENCODERS, campplus_graph, ge2e_graph
from voxseal_biometrics.encoders.activations import measure
from voxseal_biometrics.encoders.architectures import Ge2eArchitecture, campplus_architecture
from voxseal_biometrics.encoders.campplus import CamPlusPlus
from voxseal_biometrics.encoders.devices import CpuEncoder
from voxseal_biometrics.encoders.ge2e import Ge2e
from voxseal_biometrics.encoders.network import BatchedEncoder
from voxseal_biometrics.encoders.state_dicts import read_state_dict
from voxseal_biometrics.graphs.runtime import open_session
from voxseal_biometrics.pack import load_pack
from voxseal_biometrics.speech import find_speech
from voxseal_biometrics.vad import VoiceDetector
from voxseal_errors import InputError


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
def unbatched(network, clips):
    return np.concatenate([network(torch.tensor(clip)[None]) for clip in clips])


def cosines(first, second):
    return (first * second).sum(1)


def test_the_network_gives_what_the_original_gives(network, reference):
    assert cosines(unbatched(network, reference[0]), reference[1]).min() > 0.9999


def test_a_vector_does_not_depend_on_its_batch_mates(network, clips):
    assert BatchedEncoder(network, "cpu", half=False)(clips) == pytest.approx(
        unbatched(network, clips), abs=1e-5
    )


def test_half_precision_gives_the_same_vectors(network, clips, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # It has no LSTM in half precision.
    few = [clips[0], clips[0][:6000]]
    assert cosines(BatchedEncoder(network, "cpu", half=True)(few), unbatched(network, few)).min() > 0.999


def test_the_cpu_graph_gives_what_the_network_gives(name, network, weights, clips):
    found = cosines(CpuEncoder(load_pack(name), weights[name], 1)(clips), unbatched(network, clips))
    assert found.min() > {"campplus": 0.99, "ge2e": 0.9999}[name]


def test_a_graph_can_be_written_from_newly_measured_activations(name, network, weights, clips, tmp_path):
    ENCODERS[name].write_graph(weights[name], measure(network, clips[1:]), tmp_path / "graph.onnx")
    vector = open_session(tmp_path / "graph.onnx", 1).run(None, {"samples": clips[-1]})[0]
    assert cosines(vector, unbatched(network, clips[-1:])) > 0.99


OTHER_CAMPPLUS = campplus_architecture(
    bands=30,
    channels=8,
    stages=((1, 2), (3, 1), (1, 3)),
    bottleneck=24,
    growth=12,
    blocks=((2, 3), (1, 1)),
    segment=35,
    dimension=40,
)
OTHER_GE2E = Ge2eArchitecture(bands=24, width=48, layers=2, window=50, step=31, covered=20)


def through_the_graph(network, writer, clips, path):
    state = {name: value.numpy() for name, value in network.state_dict().items()}
    writer.write(state, measure(network, clips), path, network.architecture)
    session = open_session(path, 1)
    return np.concatenate([session.run(None, {"samples": clip})[0] for clip in clips])


def test_torch_and_the_graph_both_take_their_sizes_from_the_definition(name, clips, tmp_path):
    torch.manual_seed(0)
    network, writer, least = {
        "campplus": (CamPlusPlus(OTHER_CAMPPLUS), campplus_graph, 0.99),
        "ge2e": (Ge2e(OTHER_GE2E), ge2e_graph, 0.9999),
    }[name]
    found = through_the_graph(network.eval(), writer, clips, tmp_path / "graph.onnx")
    assert cosines(found, unbatched(network, clips)).min() > least


def test_torch_and_the_graph_both_take_their_time_steps_from_the_definition(name, network, clips, tmp_path):
    """The published weights are kept, since an untrained network gives all clips nearly the same vector."""
    changed, writer = {
        "campplus": (
            CamPlusPlus(campplus_architecture(blocks=((12, 2), (24, 1), (16, 3)), segment=20)),
            campplus_graph,
        ),
        "ge2e": (Ge2e(Ge2eArchitecture(window=50, step=31, covered=20)), ge2e_graph),
    }[name]
    changed.eval().load_state_dict(network.state_dict())
    found = through_the_graph(changed, writer, clips[-2:], tmp_path / "graph.onnx")
    expected, published = unbatched(changed, clips[-2:]), unbatched(network, clips[-2:])
    assert np.linalg.norm(found - expected) < np.linalg.norm(published - expected) / 3


@pytest.mark.parametrize(
    ("name", "writer", "architecture"),
    [("campplus", campplus_graph, campplus_architecture(dimension=64)), ("ge2e", ge2e_graph, OTHER_GE2E)],
)
def test_weights_of_another_size_give_no_graph(name, writer, architecture, weights, tmp_path):
    state, activations = read_state_dict(weights[name]), load_pack(name).activations()
    with pytest.raises(ValueError, match="has another size"):
        writer.write(state, activations, tmp_path / "graph.onnx", architecture)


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
    with pytest.raises(InputError, match="more than plain weights"):
        ENCODERS[name].network(tmp_path / "trap.pt")
    assert not (tmp_path / "sprung").exists()
