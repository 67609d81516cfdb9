"""CAM++ (Wang et al., Interspeech 2023): a 2-D front, densely connected layers with context gates, pooling."""

from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu

from voxseal_biometrics.encoders.features import FRAME, HOP, kaldi_bank
from voxseal_biometrics.encoders.network import Features, Network

BANDS = 80
FRONT_CHANNELS = 32
BOTTLENECK = 128
GROWTH = 32
SEGMENT = 100
BLOCKS = ((12, 1), (24, 2), (16, 2))
"""Each dense block's number of layers and dilation."""


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


def _rectifier(channels: int) -> nn.Sequential:
    return _named(batchnorm=nn.BatchNorm1d(channels), relu=nn.ReLU())


def _front_conv(*, size: int = 3, stride: int = 1, inputs: int = FRONT_CHANNELS) -> nn.Conv2d:
    return nn.Conv2d(inputs, FRONT_CHANNELS, size, (stride, 1), size // 2, bias=False)


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    """Zero the padding, so that a convolution sees beyond a clip's end what it would see alone."""
    return x if mask is None else x * mask.view(len(x), *[1] * (x.ndim - 2), -1)


class Residual(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _front_conv(stride=stride), nn.BatchNorm2d(FRONT_CHANNELS)
        self.conv2, self.bn2 = _front_conv(), nn.BatchNorm2d(FRONT_CHANNELS)
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend([_front_conv(size=1, stride=stride), nn.BatchNorm2d(FRONT_CHANNELS)])

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        inner = _masked(relu(self.bn1(self.conv1(x))), mask)
        return _masked(relu(self.bn2(self.conv2(inner)) + self.shortcut(x)), mask)


class Front(nn.Module):
    """Convolutions over time and frequency, which leave an eighth of the bands."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _front_conv(inputs=1), nn.BatchNorm2d(FRONT_CHANNELS)
        self.layer1 = nn.ModuleList([Residual(2), Residual(1)])
        self.layer2 = nn.ModuleList([Residual(2), Residual(1)])
        self.conv2, self.bn2 = _front_conv(stride=2), nn.BatchNorm2d(FRONT_CHANNELS)

    def forward(self, features: Tensor, mask: Tensor | None) -> Tensor:
        x = _masked(relu(self.bn1(self.conv1(features.unsqueeze(1)))), mask)
        for block in (*self.layer1, *self.layer2):
            x = block(x, mask)
        return _masked(relu(self.bn2(self.conv2(x))).flatten(1, 2), mask)


@dataclass(frozen=True)
class Timeline:
    """Which frames of a batch are real, and how the gates average them."""

    mask: Tensor | None
    context: Tensor
    """(batch, frames, segments): the weights of the clip's mean plus each segment's mean."""
    segment: Tensor
    """(frames): each frame's segment."""

    @classmethod
    def of(cls, x: Tensor, mask: Tensor | None) -> "Timeline":
        frames = torch.arange(x.shape[-1], device=x.device)
        segment = frames // SEGMENT
        real = (torch.ones_like(x[:, 0]) if mask is None else mask).float().unsqueeze(-1)
        member = real * (segment[:, None] == segment[::SEGMENT])
        context = member / member.sum(1, keepdim=True).clamp_min(1) + real / real.sum(1, keepdim=True)
        return cls(mask, context, segment)


class GatedConv(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.linear_local = nn.Conv1d(BOTTLENECK, GROWTH, 3, padding=dilation, dilation=dilation, bias=False)
        self.linear1 = nn.Conv1d(BOTTLENECK, BOTTLENECK // 2, 1)
        self.linear2 = nn.Conv1d(BOTTLENECK // 2, GROWTH, 1)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        # The gate is constant within a segment, so it is computed once for each.
        gate = self.linear2(relu(self.linear1(x @ timeline.context))).sigmoid()
        gated: Tensor = self.linear_local(_masked(x, timeline.mask)) * gate.index_select(-1, timeline.segment)
        return gated


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, dilation: int) -> None:
        super().__init__()
        self.nonlinear1 = _rectifier(inputs)
        self.linear1 = nn.Conv1d(inputs, BOTTLENECK, 1, bias=False)
        self.nonlinear2 = _rectifier(BOTTLENECK)
        self.cam_layer = GatedConv(dilation)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        return torch.cat([x, self.cam_layer(self.nonlinear2(self.linear1(self.nonlinear1(x))), timeline)], 1)


class CamPlusPlus(Network):
    def __init__(self) -> None:
        super().__init__()
        self.features = Features(kaldi_bank(BANDS))
        self.head = Front()
        width = BOTTLENECK
        entry = nn.Conv1d(FRONT_CHANNELS * BANDS // 8, width, 5, stride=2, padding=2, bias=False)
        self.xvector = nn.ModuleDict({"tdnn": _named(linear=entry, nonlinear=_rectifier(width))})
        for number, (depth, dilation) in enumerate(BLOCKS, 1):
            layers = {f"tdnnd{i + 1}": DenseLayer(width + i * GROWTH, dilation) for i in range(depth)}
            self.xvector[f"block{number}"] = nn.ModuleDict(layers)
            width += depth * GROWTH
            halve = nn.Conv1d(width, width // 2, 1, bias=False)
            self.xvector[f"transit{number}"] = _named(nonlinear=_rectifier(width), linear=halve)
            width //= 2
        self.xvector["out_nonlinear"] = _rectifier(width)
        last_norm = _named(batchnorm=nn.BatchNorm1d(192, affine=False))
        self.xvector["dense"] = _named(linear=nn.Conv1d(2 * width, 192, 1, bias=False), nonlinear=last_norm)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        frames = None if lengths is None else (lengths - FRAME) // HOP + 1
        return self.project(self.pool(self.features(samples), frames))

    def pool(self, features: Tensor, frames: Tensor | None = None) -> Tensor:
        """The last layer's input, a mean and a deviation over time, from features (batch, frames, bands)."""
        x = features.transpose(1, 2)
        mask = None if frames is None else torch.arange(x.shape[-1], device=x.device) < frames[:, None]
        x = self.xvector["tdnn"](self.head(_masked(x - _mean(x, mask), mask), mask))
        timeline = Timeline.of(x, None if mask is None else mask[:, ::2].contiguous())
        for number in range(1, len(BLOCKS) + 1):
            for layer in self.xvector[f"block{number}"].children():
                x = layer(x, timeline)
            x = self.xvector[f"transit{number}"](x)
        x = self.xvector["out_nonlinear"](x).float()
        mean = _mean(x, timeline.mask)
        # The floor keeps the gradient finite where a channel never fires.
        deviation = _mean((x - mean).square(), timeline.mask, correction=1).clamp_min(1e-12).sqrt()
        return torch.cat([mean, deviation], 1).squeeze(-1)

    def project(self, pooled: Tensor) -> Tensor:
        return normalize(self.xvector["dense"](pooled.unsqueeze(-1)).squeeze(-1).float())


def _mean(x: Tensor, mask: Tensor | None, correction: int = 0) -> Tensor:
    count = x.shape[-1] if mask is None else mask.sum(-1).view(-1, 1, 1)
    return _masked(x, mask).sum(-1, keepdim=True) / (count - correction)
