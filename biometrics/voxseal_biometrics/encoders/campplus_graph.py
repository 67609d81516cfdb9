"""CAM++ for the CPU: int8 convolutions, with the features, gates, pooling and last layer in float32."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import TensorProto

from voxseal_biometrics.encoders.architectures import (
    CAMPPLUS,
    NORM_EPSILON,
    CamPlusPlusArchitecture,
    Conv,
    ResidualBlock,
)
from voxseal_biometrics.encoders.state_dicts import StateDict
from voxseal_biometrics.features import kaldi_bank
from voxseal_biometrics.graphs.builder import Graph
from voxseal_biometrics.graphs.quantised import (
    RECTIFIED,
    SIGNED,
    Convolution,
    Floats,
    Quantisation,
    QuantisedTensor,
    add,
    convolve,
    dequantise,
    norm_relu_convolve,
    quantise,
)
from voxseal_biometrics.pack import Tensors

_FEATURE_PEAKS = np.array([14.0, 15.1, 16.3, 17.6])
"""A band 60 dB or more from its own mean."""


def write(
    state: StateDict, activations: Tensors, path: Path, architecture: CamPlusPlusArchitecture = CAMPPLUS
) -> None:
    """Write the graph, given the ranges that `activations.measure` found on speech."""
    writer = _Writer(architecture, state, activations)
    graph = writer.graph
    features = graph.features(graph.samples, kaldi_bank(architecture.bands))
    x = writer.tdnn(writer.front(graph.op("Sub", features, graph.op("ReduceMean", features, [0]))))
    graph.save(writer.embedding(writer.dense_blocks(x)), path)


class _Writer:
    """A method for each kind of layer. Each `name` is a module's in the checkpoint."""

    def __init__(self, architecture: CamPlusPlusArchitecture, state: StateDict, activations: Tensors) -> None:
        self.graph = Graph()
        self.architecture = architecture
        self.state = {name: value.astype(np.float64) for name, value in state.items()}
        self.activations = activations

    def front(self, features: str) -> QuantisedTensor:
        op, architecture = self.graph.op, self.architecture
        # The fast kernel wants four channels. Four copies, each rounded differently, are also more exact.
        copies = Quantisation.covering(_FEATURE_PEAKS, SIGNED)
        scaled = op("MatMul", op("Reshape", features, [-1, 1]), 1 / copies.scale[None])
        x = quantise(
            self.graph, op("Reshape", scaled, [1, -1, architecture.bands, len(copies.scale)]), copies
        )
        x = self.conv2d(x, architecture.stem, "head.conv1", "head.bn1")
        for stage, blocks in architecture.stages.items():
            x = self.residual_stage(x, blocks, f"head.{stage}")
        return self.conv2d(x, architecture.reduction, "head.conv2", "head.bn2")

    def residual_stage(
        self, x: QuantisedTensor, blocks: Sequence[ResidualBlock], name: str
    ) -> QuantisedTensor:
        # Summands must have proportional scales, so a stage's sums share one profile over the channels.
        names = [f"{name}.{index}" for index in range(len(blocks))]
        scales = [self.calibrated(block + part, SIGNED).scale for block in names for part in ("", ".bn2")]
        profile = np.exp(np.log(scales).mean(0))
        for block, block_name in zip(blocks, names, strict=True):
            x = self.residual(x, block, block_name, profile)
        return x

    def residual(
        self, x: QuantisedTensor, block: ResidualBlock, name: str, profile: Floats
    ) -> QuantisedTensor:
        def proportional(module: str, zero_point: int) -> Quantisation:
            own = self.calibrated(module, zero_point)
            return Quantisation(profile * (own.scale / profile).max(), own.zero_point)

        inner = self.conv2d(x, block.conv1, f"{name}.conv1", f"{name}.bn1")
        norm = f"{name}.bn2"
        inner = self.conv2d(inner, block.conv2, f"{name}.conv2", norm, proportional(norm, SIGNED))
        if block.shortcut:
            norm = f"{name}.shortcut.1"
            x = self.conv2d(x, block.shortcut, f"{name}.shortcut.0", norm, proportional(norm, SIGNED))
        return add(self.graph, inner, x, proportional(name, RECTIFIED))

    def conv2d(
        self, x: QuantisedTensor, conv: Conv, name: str, norm: str, out: Quantisation | None = None
    ) -> QuantisedTensor:
        """With its batch normalisation, and a ReLU unless `out` is given.

        It runs over (time, frequency): with time first, the front's output needs no transposing.
        """
        folded = self.folded(conv, name, norm)
        copies = len(x.quantisation.scale) // conv.inputs
        weight = folded.weight.swapaxes(2, 3).repeat(copies, 1) / copies
        folded = replace(folded, weight=weight, mean=folded.mean.repeat(copies))
        geometry = {"strides": [1, conv.stride], "pads": [conv.padding] * 4, "dilations": [conv.dilation] * 2}
        return convolve(self.graph, x, folded, out or self.calibrated(norm, RECTIFIED), **geometry)

    def conv1d(
        self, x: QuantisedTensor, conv: Conv, folded: Convolution, out: Quantisation
    ) -> QuantisedTensor:
        geometry = {"strides": [conv.stride], "pads": [conv.padding] * 2, "dilations": [conv.dilation]}
        return convolve(self.graph, x, folded, out, **geometry)

    def tdnn(self, x: QuantisedTensor) -> QuantisedTensor:
        conv, front = self.architecture.tdnn, x.quantisation
        folded = self.folded(conv, "xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm")
        # Torch flattens the front channel by channel, and this layout band by band.
        bands = conv.inputs // len(front.scale)
        order = np.arange(conv.inputs).reshape(-1, bands).T.ravel()
        folded = replace(folded, weight=folded.weight[:, order], mean=folded.mean[order])
        flat = self.graph.op("Reshape", x.name, [1, -1, conv.inputs])
        x = QuantisedTensor(flat, Quantisation(np.tile(front.scale, bands), np.tile(front.zero_point, bands)))
        return self.conv1d(x, conv, folded, self.calibrated("xvector.tdnn", RECTIFIED))

    def dense_blocks(self, x: QuantisedTensor) -> QuantisedTensor:
        context, of_frame = self.segments(x)
        for block in self.architecture.blocks:
            for key, layer in block.layers.items():
                name = f"xvector.{block.name}.{key}"
                inner = self.pointwise(
                    x, layer.bottleneck, f"{name}.nonlinear1", f"{name}.linear1", f"{name}.nonlinear2"
                )
                new = self.gated(inner, layer.local, f"{name}.cam_layer", context, of_frame)
                joined = self.graph.op("Concat", x.name, new.name, axis=2)
                x = QuantisedTensor(joined, x.quantisation.joined(new.quantisation))
            name = f"xvector.{block.transit_name}"
            after = "xvector.out_nonlinear" if block is self.architecture.blocks[-1] else None
            x = self.pointwise(x, block.transit, f"{name}.nonlinear", f"{name}.linear", after)
        return x

    def segments(self, x: QuantisedTensor) -> tuple[str, str]:
        """`campplus.Segments` for one clip: the context weights (segments, frames), and each frame's segment."""
        op, length = self.graph.op, self.architecture.segment
        count = self.graph.length(x.name, 1)
        of_frame = op("Div", op("Range", 0, count, 1), length)
        segments = op("Unsqueeze", op("Div", op("Range", 0, count, length), length), [1])
        member = op("Cast", op("Equal", segments, of_frame), to=TensorProto.FLOAT)
        overall = op("Reciprocal", op("Cast", count, to=TensorProto.FLOAT))
        return op("Add", op("Div", member, op("ReduceSum", member, [1])), overall), of_frame

    def pointwise(
        self, x: QuantisedTensor, conv: Conv, before: str, name: str, after: str | None
    ) -> QuantisedTensor:
        """A 1x1 convolution, with a batch normalisation and ReLU `before` it and perhaps `after` it."""
        out = self.calibrated(after, RECTIFIED) if after else self.calibrated(name, SIGNED)
        folded = self.folded(conv, name, after and f"{after}.batchnorm")
        return norm_relu_convolve(self.graph, x, *self.affine(f"{before}.batchnorm"), folded, out)

    def gated(
        self, x: QuantisedTensor, conv: Conv, name: str, context: str, of_frame: str
    ) -> QuantisedTensor:
        graph, op = self.graph, self.graph.op
        local_name, out = f"{name}.linear_local", self.calibrated(name, SIGNED)
        local = self.conv1d(x, conv, self.folded(conv, local_name, None), self.calibrated(local_name, SIGNED))
        gate = op("Squeeze", op("MatMul", context, dequantise(graph, x)), [0])
        for part, scale, activation in (("linear1", x.quantisation.scale, "Relu"), ("linear2", 1, "Sigmoid")):
            weight, bias = self.state[f"{name}.{part}.weight"][..., 0], self.state[f"{name}.{part}.bias"]
            gate = op(activation, graph.linear(gate, weight * scale, bias))
        gate = op("Gather", op("Mul", gate, local.quantisation.scale / out.scale), of_frame)
        return quantise(graph, op("Mul", dequantise(graph, local), gate), out)

    def embedding(self, x: QuantisedTensor) -> str:
        """Statistics pooling and the last layer."""
        op = self.graph.op
        frames = dequantise(self.graph, x)
        mean = op("ReduceMean", frames, [1], keepdims=0)
        centred = op("Sub", frames, mean)
        freedom = op("Cast", op("Sub", self.graph.length(frames, 1), 1), to=TensorProto.FLOAT)
        squares = op("ReduceSum", op("Mul", centred, centred), [1], keepdims=0)
        pooled = op("Concat", mean, op("Sqrt", op("Div", squares, freedom)), axis=1)
        conv = self.architecture.embedding
        last = self.folded(conv, "xvector.dense.linear", "xvector.dense.nonlinear.batchnorm")
        weight = last.weight[..., 0] * np.tile(x.quantisation.scale, 2)
        return op("LpNormalization", self.graph.linear(pooled, weight, last.bias))

    def calibrated(self, name: str, zero_point: int) -> Quantisation:
        """For a module's output, from its range on speech."""
        # In the front a peak is one value in thousands, and clipping it costs less than a coarser scale.
        reach = 0.75 if name.startswith("head") else 1
        below, above = self.activations[f"{name}.peaks"].astype(np.float64) * reach
        return Quantisation.covering(np.maximum(below, above) if zero_point == SIGNED else above, zero_point)

    def affine(self, norm: str) -> tuple[Floats, Floats]:
        """A batch normalisation as a gain and a shift."""
        gain = self.state.get(f"{norm}.weight", 1) / np.sqrt(self.state[f"{norm}.running_var"] + NORM_EPSILON)
        return gain, self.state.get(f"{norm}.bias", 0) - gain * self.state[f"{norm}.running_mean"]

    def folded(self, conv: Conv, name: str, norm: str | None) -> Convolution:
        """A convolution with the batch normalisation after it folded in."""
        weight = self.state[f"{name}.weight"]
        if weight.shape[:2] != (conv.outputs, conv.inputs) or set(weight.shape[2:]) != {conv.size}:
            raise ValueError(f"{name} has another size")
        gain, shift = self.affine(norm) if norm else (np.ones(len(weight)), np.zeros(len(weight)))
        mean, active = self.activations[f"{name}.input"].astype(np.float64)
        return Convolution((weight.T * gain).T, shift, mean, active)
