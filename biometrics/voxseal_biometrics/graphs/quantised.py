"""Eight-bit tensors in an ONNX graph, channels last, with a scale and a zero point for each channel.

ONNX gives an activation one scale in all. Here every node is told that the scale is 1, and the true ones are
folded into the weights on either side, which costs nothing at run time and loses far less.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.graphs.builder import Graph

Floats = NDArray[np.float64]
SIGNED, RECTIFIED = 128, 0
"""The two zero points. Saturating at byte 0 is what applies a ReLU."""


@dataclass(frozen=True)
class Quantisation:
    """A channel's value is `scale * (byte - zero_point)`."""

    scale: Floats
    zero_point: Floats

    @classmethod
    def covering(cls, peak: Floats, zero_point: int) -> "Quantisation":
        # A channel that stayed silent while peaks were measured still gets some room.
        return cls(
            np.maximum(peak, peak.max() / 256) / (255 - zero_point), np.full(len(peak), float(zero_point))
        )

    def joined(self, other: "Quantisation") -> "Quantisation":
        return Quantisation(np.append(self.scale, other.scale), np.append(self.zero_point, other.zero_point))

    @property
    def declared_zero_point(self) -> np.uint8:
        """The one zero point that ONNX is told of. Only an unpadded convolution may read channels with others."""
        return np.uint8(self.zero_point[0])


@dataclass(frozen=True)
class QuantisedTensor:
    name: str
    quantisation: Quantisation


@dataclass(frozen=True)
class Convolution:
    weight: Floats
    bias: Floats
    mean: Floats
    """Each input channel's mean on speech."""
    active: Floats
    """How often each input channel is above zero on speech."""


def quantise(graph: Graph, scaled: str, quantisation: Quantisation) -> QuantisedTensor:
    """Round a float tensor that is already divided by the scale."""
    return QuantisedTensor(
        graph.op("QuantizeLinear", scaled, 1.0, quantisation.declared_zero_point), quantisation
    )


def dequantise(graph: Graph, x: QuantisedTensor) -> str:
    """A float tensor that is still to be multiplied by the scale."""
    return graph.op("DequantizeLinear", x.name, 1.0, x.quantisation.declared_zero_point)


def convolve(
    graph: Graph, x: QuantisedTensor, conv: Convolution, out: Quantisation, **geometry: Any
) -> QuantisedTensor:
    weight, given = conv.weight, x.quantisation
    exact = weight.reshape(*weight.shape[:2], -1)
    taps = exact * given.scale[:, None]
    # The second bound keeps the bias of an almost dead channel inside 32 bits.
    weight_scale = np.maximum(np.abs(taps).max((1, 2)) / 127, np.abs(conv.bias) / 2**30) + 1e-30
    integers = np.rint(taps / weight_scale[:, None, None])
    # Bias correction: rounded weights would shift every output by a constant, which is most of their error.
    rounded = integers * weight_scale[:, None, None] / given.scale[:, None]
    bias = conv.bias + (exact - rounded).sum(2) @ conv.mean
    offset = np.rint(bias / weight_scale) - integers.sum(2) @ (given.zero_point - given.declared_zero_point)
    # ONNX Runtime runs this channels last and cancels the transposes. Its own channels-last operator would
    # need none, but is not given the unsigned weights that processors without VNNI need.
    last = weight.ndim - 1
    name = graph.op(
        "QLinearConv",
        *(
            graph.op("Transpose", x.name, perm=[0, last, *range(1, last)]),
            1.0,
            given.declared_zero_point,
        ),
        *(integers.reshape(weight.shape).astype(np.int8), weight_scale / out.scale, np.int8(0)),
        *(1.0, out.declared_zero_point, offset.astype(np.int32)),
        **geometry,
    )
    return QuantisedTensor(graph.op("Transpose", name, perm=[0, *range(2, last + 1), 1]), out)


def norm_relu_convolve(
    graph: Graph, x: QuantisedTensor, gain: Floats, shift: Floats, conv: Convolution, out: Quantisation
) -> QuantisedTensor:
    """`weight @ relu(gain * x + shift) + bias`, without leaving bytes.

    The ReLU only clamps each channel at its knee, so one `Max` does it, and the gain moves into the weights.
    """
    slope = np.where(gain, gain, 1e-20) * x.quantisation.scale
    knee = np.clip(np.rint(x.quantisation.zero_point - shift / slope), 0, 255)
    rising = slope >= 0
    name = graph.op("Max", x.name, np.where(rising, knee, 0).astype(np.uint8))
    if not rising.all():
        name = graph.op("Min", name, np.where(rising, 255, knee).astype(np.uint8))
    # Moving the knee onto a whole number shifts a channel by this much whenever it is active.
    lost = (slope * (knee - x.quantisation.zero_point) + shift) * conv.active
    conv = replace(conv, bias=conv.bias + conv.weight[..., 0] @ lost, mean=conv.mean - lost)
    return convolve(graph, QuantisedTensor(name, Quantisation(slope, knee)), conv, out)


def add(graph: Graph, a: QuantisedTensor, b: QuantisedTensor, out: Quantisation) -> QuantisedTensor:
    """The sum of two tensors whose scales are each a multiple of `out`'s."""
    first, second = (
        (x.name, (x.quantisation.scale / out.scale).mean(), x.quantisation.declared_zero_point)
        for x in (a, b)
    )
    return QuantisedTensor(
        graph.op("com.microsoft.QLinearAdd", *first, *second, 1.0, out.declared_zero_point), out
    )


def write_identity(path: Path) -> None:
    """A graph that returns its one input as the mean of many copies, using the largest weights there are."""
    graph, ones = Graph(), np.ones(64)
    copies = graph.op("Mul", graph.samples, ones[None, None])
    mean = Convolution(ones[None, :, None] / len(ones), np.zeros(1), ones, ones)
    x = quantise(graph, copies, Quantisation(ones, 0 * ones))
    graph.save(dequantise(graph, convolve(graph, x, mean, Quantisation(np.ones(1), np.zeros(1)))), path)
