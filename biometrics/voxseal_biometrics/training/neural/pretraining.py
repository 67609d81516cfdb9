"""Encoders that are pretrained without labels and then fine-tuned: an RBM stack and two autoencoders.

Pretraining uses the unlabelled speech too. Whatever only it needs, such as a decoder, is dropped afterwards.
"""

import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import mse_loss, softplus

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.training.components import FeatureExtractor, RunConfig
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.neural.encoder import NeuralEncoder
from voxseal_biometrics.training.neural.layers import (
    SpliceFrames,
    Standardise,
    StatisticsPooling,
    embedding_head,
)
from voxseal_biometrics.training.trainer.augmentation import Augmentation, random_crops
from voxseal_biometrics.training.trainer.loop import optimise, seeded

_CONTEXT = 5
_LEARNING_RATE = 0.002


def _pooled_frame_encoder(inputs: int, coder: nn.Sequential, code_width: int, width: int) -> nn.Sequential:
    """`coder` maps each frame, in its context, to a code. Statistics pooling of the codes gives the embedding."""
    window = nn.Sequential(Standardise(inputs), SpliceFrames(_CONTEXT, stride=3))
    pooling = nn.Sequential(StatisticsPooling(), *embedding_head(2 * code_width, width))
    return nn.Sequential(OrderedDict(window=window, coder=coder, pooling=pooling))


def _pretrain(
    network: NeuralEncoder,
    auxiliary: nn.Module,
    loss: Callable[..., Tensor],
    corpus: Corpus,
    extract: FeatureExtractor,
    run: RunConfig,
    *,
    name: str,
    paired: bool = False,
) -> None:
    """Minimise `loss` of context windows; if `paired`, of clean windows and their noisy copies.

    `auxiliary` holds the parameters that are trained with the network's and are not part of it.
    """
    recordings = [*(utterance.samples for utterance in corpus.training), *corpus.unlabelled]
    with seeded(run, f"before {name}") as rng:
        degrade = (
            Augmentation(corpus, network.config.model_copy(update={"noise": 1.0}), rng) if paired else None
        )

    def batch_loss(rng: Generator) -> Tensor:
        chosen = [recordings[i] for i in rng.integers(len(recordings), size=network.config.batch // 2)]
        waves = random_crops(chosen, round(network.config.seconds * RATE), rng).to(run.device)
        with torch.no_grad():
            frames = extract(torch.cat([waves, degrade(waves, rng)]) if degrade else waves).to(run.device)
        windows = network.layers.get_submodule("window")(frames).flatten(0, 1)
        return loss(*windows.chunk(1 + paired))

    trained = nn.ModuleList([network, auxiliary])
    optimise(trained, batch_loss, run, name=name, steps=network.config.pretraining, rate=_LEARNING_RATE)


class Rbm(nn.Module):
    """A restricted Boltzmann machine: binary hidden units, and binary or unit-variance Gaussian visible units."""

    def __init__(self, up: nn.Linear, *, gaussian: bool) -> None:
        super().__init__()
        self.up, self.gaussian = up, gaussian
        self.visible_bias = nn.Parameter(torch.zeros(up.in_features))

    def free_energy(self, visible: Tensor) -> Tensor:
        visible_term = (
            (visible - self.visible_bias).square().sum(1) / 2
            if self.gaussian
            else -visible @ self.visible_bias
        )
        return visible_term - softplus(self.up(visible)).sum(1)

    def forward(self, visible: Tensor) -> Tensor:
        """A loss whose gradient is one step of contrastive divergence."""
        with torch.no_grad():
            hidden = self.up(visible).sigmoid()
            down = (torch.rand_like(hidden) < hidden).float() @ self.up.weight + self.visible_bias
            reconstruction = down if self.gaussian else down.sigmoid()
        return (self.free_energy(visible) - self.free_energy(reconstruction)).mean()


class RbmStack(NeuralEncoder):
    """Hinton et al., 2006: RBMs trained greedily, one layer after another."""

    name = "rbm"
    defaults: ClassVar = {"channels": 256, "pretraining": 100}

    def build(self, inputs: int, channels: int) -> nn.Module:
        coder = nn.Sequential()
        for visible in (_CONTEXT * inputs, channels, channels):
            coder.extend([nn.Linear(visible, channels), nn.Sigmoid()])
        return _pooled_frame_encoder(inputs, coder, channels, self.width)

    def pretrain(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        below = nn.Sequential()
        for layer in self.layers.get_submodule("coder").children():
            if isinstance(layer, nn.Linear):
                rbm = Rbm(layer, gaussian=not below)
                name = f"{self.name}-layer-{len(below) // 2 + 1}"
                _pretrain(self, rbm, partial(_layer_loss, below, rbm), corpus, extract, run, name=name)
            below.append(layer)


def _layer_loss(below: nn.Module, rbm: Rbm, windows: Tensor) -> Tensor:
    with torch.no_grad():
        visible = below(windows)
    return rbm.forward(visible)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


class _Autoencoder(NeuralEncoder):
    defaults: ClassVar = {"channels": 256, "pretraining": 200}

    def build(self, inputs: int, channels: int) -> nn.Module:
        self.window, self.code_width = _CONTEXT * inputs, channels // 2
        return _pooled_frame_encoder(
            inputs, _mlp(self.window, channels, self.code_width), self.code_width, self.width
        )


class DenoisingAutoencoder(_Autoencoder):
    """Vincent et al., 2008: reconstructs clean frames from noisy ones."""

    name = "denoising-autoencoder"

    def pretrain(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        with seeded(run, self.name):
            decoder = _mlp(self.code_width, self.config.channels, self.window)

        def loss(clean: Tensor, degraded: Tensor) -> Tensor:
            return mse_loss(decoder(self.layers.get_submodule("coder")(degraded)), clean)

        _pretrain(self, decoder, loss, corpus, extract, run, name=f"{self.name}-pretraining", paired=True)


class VariationalLoss(nn.Module):
    """Makes an encoder of means into a VAE with a standard normal prior, and computes its loss."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        *hidden, last = encoder.children()
        assert isinstance(last, nn.Linear)
        self.hidden, self.mean, self.decoder = nn.Sequential(*hidden), last, decoder
        self.log_deviation = nn.Linear(last.in_features, last.out_features)

    def forward(self, windows: Tensor, noise: float = 0.3) -> Tensor:
        """The negative ELBO per input value, for a Gaussian likelihood with standard deviation `noise`."""
        hidden = self.hidden(windows)
        posterior = Normal(self.mean(hidden), self.log_deviation(hidden).exp(), validate_args=False)
        errors = (self.decoder(posterior.rsample()) - windows) / noise
        reconstruction = errors.square().mean() / 2 + math.log(noise * math.sqrt(2 * math.pi))
        divergence: Tensor = kl_divergence(posterior, Normal(0.0, 1.0)).sum()
        loss: Tensor = reconstruction + divergence / windows.numel()
        return loss


class VariationalAutoencoder(_Autoencoder):
    """Kingma and Welling, 2014. The code is the posterior mean."""

    name = "variational-autoencoder"

    def pretrain(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        with seeded(run, self.name):
            decoder = _mlp(self.code_width, self.config.channels, self.window)
            bound = VariationalLoss(self.layers.get_submodule("coder"), decoder)
        _pretrain(self, bound, bound, corpus, extract, run, name=f"{self.name}-pretraining")
