"""CAM++ in torch: a 2-D front, densely connected layers with context-aware gates, and statistics pooling."""

from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu

from voxseal_biometrics.encoders.architectures import (
    CAMPPLUS,
    NORM_EPSILON,
    CamLayer,
    CamPlusPlusArchitecture,
    Conv,
    ResidualBlock,
)
from voxseal_biometrics.encoders.network import Features, Network
from voxseal_biometrics.features import FRAME, HOP, kaldi_bank


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def _norm_relu(channels: int) -> nn.Sequential:
    return _named(batchnorm=nn.BatchNorm1d(channels, NORM_EPSILON), relu=nn.ReLU())


def _conv1d(conv: Conv) -> nn.Conv1d:
    return nn.Conv1d(
        conv.inputs, conv.outputs, conv.size, conv.stride, conv.padding, conv.dilation, bias=False
    )


def _conv2d_and_norm(conv: Conv) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    geometry = conv.size, (conv.stride, 1), conv.padding, conv.dilation
    return nn.Conv2d(conv.inputs, conv.outputs, *geometry, bias=False), nn.BatchNorm2d(
        conv.outputs, NORM_EPSILON
    )


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    """Zero the padding, so that a convolution sees beyond a clip's end what it would see alone."""
    return x if mask is None else x * mask.view(len(x), *[1] * (x.ndim - 2), -1)


class Residual(nn.Module):
    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv2d_and_norm(block.conv1)
        self.conv2, self.bn2 = _conv2d_and_norm(block.conv2)
        self.shortcut = nn.Sequential(*(_conv2d_and_norm(block.shortcut) if block.shortcut else ()))

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        inner = _masked(relu(self.bn1(self.conv1(x))), mask)
        return _masked(relu(self.bn2(self.conv2(inner)) + self.shortcut(x)), mask)


class Front(nn.Module):
    """Convolutions over time and frequency. The bands that they leave become channels."""

    def __init__(self, architecture: CamPlusPlusArchitecture) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv2d_and_norm(architecture.stem)
        self.stages = tuple(architecture.stages)
        for name, blocks in architecture.stages.items():
            self.add_module(name, nn.ModuleList(map(Residual, blocks)))
        self.conv2, self.bn2 = _conv2d_and_norm(architecture.reduction)

    def forward(self, features: Tensor, mask: Tensor | None) -> Tensor:
        x = _masked(relu(self.bn1(self.conv1(features.unsqueeze(1)))), mask)
        for stage in self.stages:
            for block in self.get_submodule(stage).children():
                x = block(x, mask)
        return _masked(relu(self.bn2(self.conv2(x))).flatten(1, 2), mask)


@dataclass(frozen=True)
class Segments:
    """Which frames of a batch are not padding, and how the gates average them."""

    mask: Tensor | None
    context: Tensor
    """(batch, frames, segments): the weights of the clip's mean plus each segment's mean."""
    of_frame: Tensor
    """(frames): each frame's segment."""

    @classmethod
    def of(cls, x: Tensor, mask: Tensor | None, length: int) -> "Segments":
        frames = torch.arange(x.shape[-1], device=x.device)
        segment = frames // length
        real = (torch.ones_like(x[:, 0]) if mask is None else mask).float().unsqueeze(-1)
        member = real * (segment[:, None] == segment[::length])
        context = member / member.sum(1, keepdim=True).clamp_min(1) + real / real.sum(1, keepdim=True)
        return cls(mask, context, segment)


class GatedConv(nn.Module):
    def __init__(self, layer: CamLayer) -> None:
        super().__init__()
        self.linear_local = _conv1d(layer.local)
        self.linear1 = nn.Conv1d(layer.local.inputs, layer.gate_width, 1)
        self.linear2 = nn.Conv1d(layer.gate_width, layer.local.outputs, 1)

    def forward(self, x: Tensor, segments: Segments) -> Tensor:
        # The gate is constant within a segment, so it is computed once for each.
        gate = self.linear2(relu(self.linear1(x @ segments.context))).sigmoid()
        gated: Tensor = self.linear_local(_masked(x, segments.mask)) * gate.index_select(
            -1, segments.of_frame
        )
        return gated


class DenseLayer(nn.Module):
    def __init__(self, layer: CamLayer) -> None:
        super().__init__()
        self.nonlinear1 = _norm_relu(layer.bottleneck.inputs)
        self.linear1 = _conv1d(layer.bottleneck)
        self.nonlinear2 = _norm_relu(layer.bottleneck.outputs)
        self.cam_layer = GatedConv(layer)

    def forward(self, x: Tensor, segments: Segments) -> Tensor:
        return torch.cat([x, self.cam_layer(self.nonlinear2(self.linear1(self.nonlinear1(x))), segments)], 1)


class CamPlusPlus(Network):
    def __init__(self, architecture: CamPlusPlusArchitecture = CAMPPLUS) -> None:
        super().__init__()
        self.architecture = architecture
        self.features = Features(kaldi_bank(architecture.bands))
        self.head = Front(architecture)
        tdnn, embedding = architecture.tdnn, architecture.embedding
        self.xvector = nn.ModuleDict(
            {"tdnn": _named(linear=_conv1d(tdnn), nonlinear=_norm_relu(tdnn.outputs))}
        )
        for block in architecture.blocks:
            layers = {name: DenseLayer(layer) for name, layer in block.layers.items()}
            self.xvector[block.name] = nn.ModuleDict(layers)
            transit = _named(nonlinear=_norm_relu(block.transit.inputs), linear=_conv1d(block.transit))
            self.xvector[block.transit_name] = transit
        self.xvector["out_nonlinear"] = _norm_relu(architecture.blocks[-1].transit.outputs)
        last_norm = _named(batchnorm=nn.BatchNorm1d(embedding.outputs, NORM_EPSILON, affine=False))
        self.xvector["dense"] = _named(linear=_conv1d(embedding), nonlinear=last_norm)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        frames = None if lengths is None else (lengths - FRAME) // HOP + 1
        return self.project(self.pool(self.features(samples), frames))

    def pool(self, features: Tensor, frames: Tensor | None = None) -> Tensor:
        """Statistics pooling's mean and standard deviation over time, from features (batch, frames, bands)."""
        x = features.transpose(1, 2)
        mask = None if frames is None else torch.arange(x.shape[-1], device=x.device) < frames[:, None]
        x = self.xvector["tdnn"](self.head(_masked(x - _mean(x, mask), mask), mask))
        mask = None if mask is None else mask[:, :: self.architecture.tdnn.stride].contiguous()
        segments = Segments.of(x, mask, self.architecture.segment)
        for block in self.architecture.blocks:
            for layer in self.xvector[block.name].children():
                x = layer(x, segments)
            x = self.xvector[block.transit_name](x)
        x = self.xvector["out_nonlinear"](x).float()
        mean = _mean(x, mask)
        # The floor keeps the gradient finite where a channel never fires.
        deviation = _mean((x - mean).square(), mask, correction=1).clamp_min(1e-12).sqrt()
        return torch.cat([mean, deviation], 1).squeeze(-1)

    def project(self, pooled: Tensor) -> Tensor:
        return normalize(self.xvector["dense"](pooled.unsqueeze(-1)).squeeze(-1).float())


def _mean(x: Tensor, mask: Tensor | None, correction: int = 0) -> Tensor:
    count = x.shape[-1] if mask is None else mask.sum(-1).view(-1, 1, 1)
    return _masked(x, mask).sum(-1, keepdim=True) / (count - correction)
