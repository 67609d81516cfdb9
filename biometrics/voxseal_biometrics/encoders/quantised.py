"""Eight-bit tensors in an ONNX graph, channels last, with a step and a zero for each channel.

ONNX gives an activation one step in all. Here every node is told that the step is 1, and the true ones are
multiplied into the weights on either side, which costs nothing at run time and loses far less.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.encoders.graph import Graph

Floats = NDArray[np.float64]
SIGNED, RECTIFIED = 128, 0
"""The byte that stands for zero. Saturating at byte 0 is what applies a ReLU."""


@dataclass(frozen=True)
class Grid:
    """A channel's value is `step * (byte - zero)`."""

    step: Floats
    zero: Floats

    @classmethod
    def reaching(cls, peak: Floats, zero: int) -> "Grid":
        # A channel that stayed silent while peaks were measured still gets some room.
        return cls(np.maximum(peak, peak.max() / 256) / (255 - zero), np.full(len(peak), float(zero)))

    def joined(self, other: "Grid") -> "Grid":
        return Grid(np.append(self.step, other.step), np.append(self.zero, other.zero))

    @property
    def declared_zero(self) -> np.uint8:
        """The one zero that ONNX is told of. Only an unpadded convolution may read channels with others."""
        return np.uint8(self.zero[0])


@dataclass(frozen=True)
class Bytes:
    name: str
    grid: Grid


@dataclass(frozen=True)
class Convolution:
    weight: Floats
    bias: Floats
    mean: Floats
    """Each input channel's mean on speech."""
    active: Floats
    """How often each input channel is above zero on speech."""


def quantise(graph: Graph, steps: str, grid: Grid) -> Bytes:
    """Round a float tensor that is already counted in the grid's steps."""
    return Bytes(graph.op("QuantizeLinear", steps, 1.0, grid.declared_zero), grid)


def steps_of(graph: Graph, x: Bytes) -> str:
    """A float tensor counted in steps: multiply it by `x.grid.step` for the values."""
    return graph.op("DequantizeLinear", x.name, 1.0, x.grid.declared_zero)


def convolve(graph: Graph, x: Bytes, conv: Convolution, out: Grid, **shape: Any) -> Bytes:
    weight, bias = conv.weight, conv.bias
    taps = weight.reshape(*weight.shape[:2], -1) * x.grid.step[:, None]
    # The second bound keeps the bias of an almost dead channel inside 32 bits.
    unit = np.maximum(np.abs(taps).max((1, 2)) / 127, np.abs(bias) / 2**30) + 1e-30
    whole = np.rint(taps / unit[:, None, None])
    # Rounded weights would shift every output by a constant, which is most of their error. Take it back.
    bias = (
        bias
        + (weight.reshape(taps.shape) - whole * unit[:, None, None] / x.grid.step[:, None]).sum(2) @ conv.mean
    )
    offset = np.rint(bias / unit) - whole.sum(2) @ (x.grid.zero - x.grid.declared_zero)
    # ONNX Runtime runs this channels last and cancels the transposes. Its own channels-last operator would
    # need none, but is not given the unsigned weights that processors without VNNI need.
    last = weight.ndim - 1
    name = graph.op(
        "QLinearConv",
        *(graph.op("Transpose", x.name, perm=[0, last, *range(1, last)]), 1.0, x.grid.declared_zero),
        *(whole.reshape(weight.shape).astype(np.int8), unit / out.step, np.int8(0)),
        *(1.0, out.declared_zero, offset.astype(np.int32)),
        **shape,
    )
    return Bytes(graph.op("Transpose", name, perm=[0, *range(2, last + 1), 1]), out)


def rectify_and_mix(
    graph: Graph, x: Bytes, gain: Floats, shift: Floats, conv: Convolution, out: Grid
) -> Bytes:
    """`weight @ relu(gain * x + shift) + bias`, without leaving bytes.

    The ReLU only clamps each channel at its knee, so one `Max` does it, and the gain moves into the weights.
    """
    slope = np.where(gain, gain, 1e-20) * x.grid.step
    knee = np.clip(np.rint(x.grid.zero - shift / slope), 0, 255)
    rising = slope >= 0
    name = graph.op("Max", x.name, np.where(rising, knee, 0).astype(np.uint8))
    if not rising.all():
        name = graph.op("Min", name, np.where(rising, 255, knee).astype(np.uint8))
    # Moving the knee onto the grid shifts a channel by this much whenever it is active.
    lost = (slope * (knee - x.grid.zero) + shift) * conv.active
    conv = replace(conv, bias=conv.bias + conv.weight[..., 0] @ lost, mean=conv.mean - lost)
    return convolve(graph, Bytes(name, Grid(slope, knee)), conv, out)


def add(graph: Graph, a: Bytes, b: Bytes, out: Grid) -> Bytes:
    """The sum of two tensors whose steps are each a multiple of `out`'s."""
    first, second = ((x.name, (x.grid.step / out.step).mean(), x.grid.declared_zero) for x in (a, b))
    return Bytes(graph.op("com.microsoft.QLinearAdd", *first, *second, 1.0, out.declared_zero), out)


def write_identity(path: Path) -> None:
    """A graph that returns its one input as the mean of many copies, using the largest weights there are."""
    graph, ones = Graph(), np.ones(64)
    copies = graph.op("Mul", graph.samples, ones[None, None])
    mean = Convolution(ones[None, :, None] / len(ones), np.zeros(1), ones, ones)
    x = quantise(graph, copies, Grid(ones, 0 * ones))
    graph.save(steps_of(graph, convolve(graph, x, mean, Grid(np.ones(1), np.zeros(1)))), path)
