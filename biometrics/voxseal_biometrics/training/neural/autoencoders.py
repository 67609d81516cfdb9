"""Denoising (Vincent et al., 2008) and variational (Kingma and Welling, 2014) autoencoders of frames.

The decoder is dropped after pretraining, and the encoder is fine-tuned.
"""

import math
from typing import ClassVar

from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import mse_loss

from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning.loop import seeded
from voxseal_biometrics.training.neural.network import Network
from voxseal_biometrics.training.neural.pretraining import CONTEXT, coded_statistics, pretrain
from voxseal_biometrics.training.parts import Hear
from voxseal_biometrics.training.run import Run


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


class _Autoencoder(Network):
    defaults: ClassVar = {"channels": 256, "pretraining": 200}

    def build(self, inputs: int, channels: int) -> nn.Module:
        self.window, self.code = CONTEXT * inputs, channels // 2
        return coded_statistics(inputs, _perceptron(self.window, channels, self.code), self.code, self.width)


class DenoisingAutoencoder(_Autoencoder):
    name = "denoising-autoencoder"

    def pretrain(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        with seeded(run, self.name):
            decoder = _perceptron(self.code, self.plan.channels, self.window)

        def loss(clean: Tensor, degraded: Tensor) -> Tensor:
            return mse_loss(decoder(self.layers.get_submodule("coder")(degraded)), clean)

        pretrain(self, decoder, loss, corpus, hear, run, name=f"{self.name}-pretraining", paired=True)


class Variational(nn.Module):
    """What turns an encoder of means into a variational autoencoder with a standard normal prior."""

    def __init__(self, coder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        *hidden, last = coder.children()
        assert isinstance(last, nn.Linear)
        self.hidden, self.mean, self.decoder = nn.Sequential(*hidden), last, decoder
        self.log_deviation = nn.Linear(last.in_features, last.out_features)

    def forward(self, windows: Tensor, noise: float = 0.3) -> Tensor:
        """Minus the evidence lower bound for each number, if they are normal about the decoder's by `noise`."""
        hidden = self.hidden(windows)
        posterior = Normal(self.mean(hidden), self.log_deviation(hidden).exp(), validate_args=False)
        errors = (self.decoder(posterior.rsample()) - windows) / noise
        surprise = errors.square().mean() / 2 + math.log(noise * math.sqrt(2 * math.pi))
        divergence: Tensor = kl_divergence(posterior, Normal(0.0, 1.0)).sum()
        loss: Tensor = surprise + divergence / windows.numel()
        return loss


class VariationalAutoencoder(_Autoencoder):
    name = "variational-autoencoder"

    def pretrain(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        with seeded(run, self.name):
            decoder = _perceptron(self.code, self.plan.channels, self.window)
            bound = Variational(self.layers.get_submodule("coder"), decoder)
        pretrain(self, bound, bound, corpus, hear, run, name=f"{self.name}-pretraining")
