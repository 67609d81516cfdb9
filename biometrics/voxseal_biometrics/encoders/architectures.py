"""The built-in networks, each defined once: its layers, their order, names and sizes.

NAME.py builds torch modules from a definition, for CUDA, training and watermarking. NAME_graph.py writes it as
an ONNX graph for the CPU, without torch. Each of the two implements the kinds of layer, and states no size,
stride or depth of its own. The names are those of the published checkpoints.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from voxseal_biometrics.features import FRAME, HOP

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Conv:
    """A convolution without bias. Over time and frequency it is square, and strides over frequency alone."""

    inputs: int
    outputs: int
    size: int = 1
    stride: int = 1
    dilation: int = 1

    @property
    def padding(self) -> int:
        return self.size // 2 * self.dilation


@dataclass(frozen=True)
class ResidualBlock:
    """ResNet's basic block. Without a `shortcut`, its input is added as it is."""

    conv1: Conv
    conv2: Conv
    shortcut: Conv | None


@dataclass(frozen=True)
class CamLayer:
    """A bottleneck, then a convolution gated by the context-aware mask. Its output is appended to its input."""

    bottleneck: Conv
    local: Conv
    gate_width: int


@dataclass(frozen=True)
class DenseBlock:
    name: str
    layers: Mapping[str, CamLayer]
    transit_name: str
    transit: Conv


@dataclass(frozen=True)
class CamPlusPlusArchitecture:
    """CAM++ (Wang et al., Interspeech 2023), in the order in which a clip passes through it."""

    bands: int
    stem: Conv
    stages: Mapping[str, Sequence[ResidualBlock]]
    """Each begins with a block that has a shortcut, where the int8 graph changes its scales."""
    reduction: Conv
    """The last 2-D convolution. After it, the bands that are left become channels."""
    tdnn: Conv
    blocks: Sequence[DenseBlock]
    segment: int
    """A gate sees the mean of the clip, and of each stretch of this many frames."""
    embedding: Conv
    """It follows statistics pooling."""


def campplus_architecture(
    *,
    bands: int = 80,
    channels: int = 32,
    stages: Sequence[tuple[int, int]] = ((2, 2), (2, 2)),
    bottleneck: int = 128,
    growth: int = 32,
    blocks: Sequence[tuple[int, int]] = ((12, 1), (24, 2), (16, 2)),
    segment: int = 100,
    dimension: int = 192,
) -> CamPlusPlusArchitecture:
    """`stages` holds each residual stage's depth and stride, and `blocks` each dense block's depth and dilation."""
    front, plain, bands_left = {}, Conv(channels, channels, 3), bands
    for number, (depth, stride) in enumerate(stages, 1):
        first = ResidualBlock(Conv(channels, channels, 3, stride), plain, Conv(channels, channels, 1, stride))
        front[f"layer{number}"] = [first, *[ResidualBlock(plain, plain, None)] * (depth - 1)]
        bands_left = math.ceil(bands_left / stride)
    reduction = Conv(channels, channels, 3, stride=2)
    bands_left = math.ceil(bands_left / reduction.stride)

    dense, width = [], bottleneck
    for number, (depth, dilation) in enumerate(blocks, 1):
        layers = {}
        for index in range(1, depth + 1):
            local = Conv(bottleneck, growth, 3, dilation=dilation)
            layers[f"tdnnd{index}"] = CamLayer(Conv(width, bottleneck), local, gate_width=bottleneck // 2)
            width += growth
        dense.append(DenseBlock(f"block{number}", layers, f"transit{number}", Conv(width, width // 2)))
        width //= 2

    return CamPlusPlusArchitecture(
        bands=bands,
        stem=Conv(1, channels, 3),
        stages=front,
        reduction=reduction,
        tdnn=Conv(channels * bands_left, bottleneck, 5, stride=2),
        blocks=dense,
        segment=segment,
        embedding=Conv(2 * width, dimension),
    )


@dataclass(frozen=True)
class Ge2eArchitecture:
    """The GE2E d-vector (Wan et al., ICASSP 2018) as Resemblyzer trained it.

    An LSTM and a linear layer embed overlapping windows of frames, and the windows' unit vectors are averaged.
    """

    bands: int = 40
    width: int = 256
    layers: int = 3
    window: int = 160
    step: int = 77
    covered: int = 120
    """A window other than the first counts if the clip fills this many of its frames."""

    @property
    def padding(self) -> tuple[int, int]:
        """Zeros before the clip, which centre the frames, and after it, which complete the last window."""
        return FRAME // 2, self.window * HOP


CAMPPLUS = campplus_architecture()
GE2E = Ge2eArchitecture()
