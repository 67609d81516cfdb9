import math
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.neural_network import BernoulliRBM
from torch import nn

from tests.biometrics.training.tiny_networks import BANDS, PLAIN, tiny, trained
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.neural import pretraining
from voxseal_biometrics.training.neural.pretraining import Rbm, VariationalLoss
from voxseal_biometrics.training.trainer import checkpoint
from voxseal_biometrics.training.trainer.loop import optimise


def test_an_rbms_free_energy_is_scikit_learns_and_it_learns_two_known_patterns():
    torch.manual_seed(0)
    rbm, states = (
        Rbm(nn.Linear(4, 6), gaussian=False),
        torch.tensor(list(product([0.0, 1], repeat=4))),
    )
    optimise(rbm, lambda _: rbm(states[[3, 12] * 8]), RunConfig(), name="rbm", steps=200, rate=0.1)
    energies, peer = rbm.free_energy(states).detach(), BernoulliRBM()
    peer.components_, peer.intercept_hidden_, peer.intercept_visible_ = (
        tensor.detach().numpy() for tensor in (rbm.up.weight, rbm.up.bias, rbm.visible_bias)
    )
    assert np.allclose(energies, peer._free_energy(states.numpy()), atol=1e-4)
    assert (-energies).softmax(0)[[3, 12]].sum() > 0.8


def test_a_gaussian_rbms_free_energy_sums_its_hidden_states_out():
    torch.manual_seed(0)
    rbm, visible = Rbm(nn.Linear(3, 2), gaussian=True), torch.randn(5, 3)
    rbm.visible_bias.data = torch.randn(3)
    hidden = torch.tensor(list(product([0.0, 1], repeat=2)))
    energies = (visible - rbm.visible_bias).square().sum(1, keepdim=True) / 2 - rbm.up(visible) @ hidden.T
    assert torch.allclose(rbm.free_energy(visible), -(-energies).logsumexp(1), atol=1e-5)


def test_the_variational_bound_reaches_the_known_likelihood_of_normal_data():
    torch.manual_seed(0)
    bound = VariationalLoss(nn.Sequential(nn.Linear(1, 1)), nn.Linear(1, 1))
    optimise(bound, lambda _: bound(torch.randn(256, 1)), RunConfig(), name="bound", steps=300, rate=0.1)
    assert bound(torch.randn(50_000, 1)).item() == pytest.approx(math.log(2 * math.pi * math.e) / 2, abs=0.03)


@pytest.mark.parametrize("name", ["rbm", "denoising-autoencoder", "variational-autoencoder"])
def test_pretraining_alone_changes_every_coding_layer(speech, tmp_path, monkeypatch, name):
    monkeypatch.setattr(checkpoint, "write_curves", lambda *_: None)
    network, _ = trained(name, RunConfig(folder=tmp_path), pretraining=25, steps=0, **PLAIN)
    before = tiny(name)[0].layers.coder.state_dict()
    assert not any(
        torch.equal(before[key], after) for key, after in network.layers.coder.state_dict().items()
    )
    for path in tmp_path.glob("*-pretraining.checkpoint"):
        losses = load_file(path)["curves"][:, 0]
        assert losses[-8:].mean() < losses[:8].mean()


def test_a_denoising_autoencoder_is_given_noisy_frames_and_asked_for_the_clean_ones(monkeypatch):
    network, _ = tiny("denoising-autoencoder", pretraining=1, **PLAIN)
    given, asked = [], []
    network.layers.coder.register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    monkeypatch.setattr(pretraining, "mse_loss", lambda made, clean: asked.append(clean) or made.mean())
    steady = Corpus([Utterance(np.ones(8000, np.float32), "a")])
    network.pretrain(steady, lambda waves: waves.view(len(waves), -1, BANDS), RunConfig())
    assert asked[0].std(0).max() < 1e-5 and given[0].std(0).min() > 0.1
