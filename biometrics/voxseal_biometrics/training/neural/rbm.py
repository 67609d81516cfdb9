"""A stack of restricted Boltzmann machines, trained one after another (Hinton et al., 2006), then fine-tuned."""

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.neural.network import Network
from voxseal_biometrics.training.neural.pretraining import CONTEXT, coded_statistics, pretrain
from voxseal_biometrics.training.parts import Hear
from voxseal_biometrics.training.run import Run


class Machine(nn.Module):
    """Binary hidden units over visible ones that are binary, or Gaussian with unit variance."""

    def __init__(self, up: nn.Linear, *, gaussian: bool) -> None:
        super().__init__()
        self.up, self.gaussian = up, gaussian
        self.visible_bias = nn.Parameter(torch.zeros(up.in_features))

    def free_energy(self, visible: Tensor) -> Tensor:
        own = (
            (visible - self.visible_bias).square().sum(1) / 2
            if self.gaussian
            else -visible @ self.visible_bias
        )
        return own - softplus(self.up(visible)).sum(1)

    def forward(self, visible: Tensor) -> Tensor:
        """A loss whose gradient is one step of contrastive divergence."""
        with torch.no_grad():
            chance = self.up(visible).sigmoid()
            down = (torch.rand_like(chance) < chance).float() @ self.up.weight + self.visible_bias
            dreamt = down if self.gaussian else down.sigmoid()
        return (self.free_energy(visible) - self.free_energy(dreamt)).mean()


class RbmStack(Network):
    name = "rbm"
    defaults: ClassVar = {"channels": 256, "pretraining": 100}

    def build(self, inputs: int, channels: int) -> nn.Module:
        coder = nn.Sequential()
        for visible in (CONTEXT * inputs, channels, channels):
            coder.extend([nn.Linear(visible, channels), nn.Sigmoid()])
        return coded_statistics(inputs, coder, channels, self.width)

    def pretrain(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        below = nn.Sequential()
        for layer in self.layers.get_submodule("coder").children():
            if isinstance(layer, nn.Linear):
                machine = Machine(layer, gaussian=not below)
                name = f"{self.name}-layer-{len(below) // 2 + 1}"
                pretrain(self, machine, partial(_stacked, below, machine), corpus, hear, run, name=name)
            below.append(layer)


def _stacked(below: nn.Module, machine: Machine, windows: Tensor) -> Tensor:
    with torch.no_grad():
        visible = below(windows)
    return machine.forward(visible)
