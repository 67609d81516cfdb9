"""Structured pruning (Li et al., 2016): removes whole channels, so that the weights and the computation shrink."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from voxseal_biometrics.encoders.campplus import DenseLayer, Residual

_WEIGHTED = (nn.Linear, nn.Conv1d, nn.Conv2d)
_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
_CHANNELWISE = (*_NORMS, nn.ReLU, nn.LeakyReLU, nn.Sigmoid, nn.Dropout, nn.MaxPool2d)


@dataclass(frozen=True)
class ChannelGroup:
    """The output channels of one layer, which pass through `norms` and are used only by `consumers`."""

    producer: nn.Module
    norms: Sequence[nn.Module]
    consumers: Sequence[nn.Module]

    @property
    def size(self) -> int:
        return len(self.producer.get_parameter("weight"))

    def prune(self, size: int) -> None:
        """Keep the `size` channels that rank highest by their scale times the norm of the weights that use them."""
        if self.norms:
            variance = self.norms[-1].get_buffer("running_var")
            scale = self.norms[-1].get_parameter("weight").abs() * (variance / (variance + 1e-5)).sqrt()
        else:
            scale = self.producer.get_parameter("weight").flatten(1).abs().sum(1)
        usage = [
            consumer.get_parameter("weight").transpose(0, 1).flatten(1).square().sum(1)
            for consumer in self.consumers
        ]
        kept = (scale * torch.stack(usage).sum(0).sqrt()).topk(size).indices.sort().values
        for layer in (self.producer, *self.norms):
            for name in ("weight", "bias", "running_mean", "running_var"):
                _select(layer, name, 0, kept)
            _resize(layer, ("out_features", "out_channels", "num_features"), size)
        for layer in self.consumers:
            _select(layer, "weight", 1, kept)
            _resize(layer, ("in_features", "in_channels"), size)


def channel_groups(network: nn.Module) -> list[ChannelGroup]:
    """Every group of channels in the network that can be pruned."""
    found = []
    for module in network.modules():
        if isinstance(module, nn.Sequential):
            found += list(_sequential_groups(module))
        elif isinstance(module, Residual):
            found.append(ChannelGroup(module.conv1, [module.bn1], [module.conv2]))
        elif isinstance(module, DenseLayer):
            gated = module.cam_layer
            found.append(
                ChannelGroup(module.linear1, [module.nonlinear2[0]], [gated.linear_local, gated.linear1])
            )
    return found


def _sequential_groups(layers: nn.Sequential) -> Iterator[ChannelGroup]:
    producer: nn.Module | None = None
    norms: list[nn.Module] = []
    for layer in layers:
        if isinstance(layer, _WEIGHTED):
            if producer is not None:
                yield ChannelGroup(producer, norms, [layer])
            producer, norms = layer, []
        elif isinstance(layer, _NORMS):
            norms = [*norms, layer]
        elif not isinstance(layer, _CHANNELWISE):
            producer = None


def _select(layer: nn.Module, name: str, axis: int, kept: Tensor) -> None:
    if (tensor := getattr(layer, name, None)) is not None:
        narrowed = tensor.detach().index_select(axis, kept)
        setattr(layer, name, nn.Parameter(narrowed) if isinstance(tensor, nn.Parameter) else narrowed)


def _resize(layer: nn.Module, names: Sequence[str], size: int) -> None:
    for name in names:
        if hasattr(layer, name):
            setattr(layer, name, size)
