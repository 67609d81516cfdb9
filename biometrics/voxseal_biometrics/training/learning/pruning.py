"""Removes whole channels (Li et al., 2016), so that the weights shrink and the arithmetic with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from voxseal_biometrics.encoders.campplus import DenseLayer, Residual

_WEIGHTED = (nn.Linear, nn.Conv1d, nn.Conv2d)
_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
_CHANNEL_BY_CHANNEL = (*_NORMS, nn.ReLU, nn.LeakyReLU, nn.Sigmoid, nn.Dropout, nn.MaxPool2d)


@dataclass(frozen=True)
class Link:
    """Channels that one layer makes and that nothing but `readers` uses."""

    maker: nn.Module
    norms: Sequence[nn.Module]
    readers: Sequence[nn.Module]

    @property
    def size(self) -> int:
        return len(self.maker.get_parameter("weight"))

    def narrow(self, size: int) -> None:
        """Keep the channels that move the readers most: their own scale, times the weights that read them."""
        if self.norms:
            variance = self.norms[-1].get_buffer("running_var")
            scale = self.norms[-1].get_parameter("weight").abs() * (variance / (variance + 1e-5)).sqrt()
        else:
            scale = self.maker.get_parameter("weight").flatten(1).abs().sum(1)
        read = [
            one.get_parameter("weight").transpose(0, 1).flatten(1).square().sum(1) for one in self.readers
        ]
        kept = (scale * torch.stack(read).sum(0).sqrt()).topk(size).indices.sort().values
        for layer in (self.maker, *self.norms):
            for name in ("weight", "bias", "running_mean", "running_var"):
                _select(layer, name, 0, kept)
            _resize(layer, ("out_features", "out_channels", "num_features"), size)
        for layer in self.readers:
            _select(layer, "weight", 1, kept)
            _resize(layer, ("in_features", "in_channels"), size)


def links(network: nn.Module) -> list[Link]:
    found = []
    for module in network.modules():
        if isinstance(module, nn.Sequential):
            found += list(_in_sequence(module))
        elif isinstance(module, Residual):
            found.append(Link(module.conv1, [module.bn1], [module.conv2]))
        elif isinstance(module, DenseLayer):
            gated = module.cam_layer
            found.append(Link(module.linear1, [module.nonlinear2[0]], [gated.linear_local, gated.linear1]))
    return found


def _in_sequence(layers: nn.Sequential) -> Iterator[Link]:
    maker: nn.Module | None = None
    norms: list[nn.Module] = []
    for layer in layers:
        if isinstance(layer, _WEIGHTED):
            if maker is not None:
                yield Link(maker, norms, [layer])
            maker, norms = layer, []
        elif isinstance(layer, _NORMS):
            norms = [*norms, layer]
        elif not isinstance(layer, _CHANNEL_BY_CHANNEL):
            maker = None


def _select(layer: nn.Module, name: str, axis: int, kept: Tensor) -> None:
    if (tensor := getattr(layer, name, None)) is not None:
        narrowed = tensor.detach().index_select(axis, kept)
        setattr(layer, name, nn.Parameter(narrowed) if isinstance(tensor, nn.Parameter) else narrowed)


def _resize(layer: nn.Module, names: Sequence[str], size: int) -> None:
    for name in names:
        if hasattr(layer, name):
            setattr(layer, name, size)
