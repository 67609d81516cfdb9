"""CAM++ for the CPU: eight-bit convolutions, with features, gates, pooling and the last layer in float32."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from onnx import TensorProto

from voxseal_biometrics.encoders import Activations
from voxseal_biometrics.encoders.campplus import BANDS, BLOCKS, FRONT_CHANNELS, SEGMENT, CamPlusPlus
from voxseal_biometrics.encoders.graph import Graph
from voxseal_biometrics.encoders.quantised import (
    RECTIFIED,
    SIGNED,
    Bytes,
    Convolution,
    Floats,
    Grid,
    add,
    convolve,
    quantise,
    rectify_and_mix,
    steps_of,
)

_NORM_EPSILON = 1e-5
_FEATURE_PEAKS = np.array([14.0, 15.1, 16.3, 17.6])
"""A band 60 dB or more from its own mean."""


def write(network: CamPlusPlus, activations: Activations, path: Path) -> None:
    """Write the graph, given what `activations.measure` saw of the network on speech."""
    writer = _Writer(network, activations)
    graph = writer.graph
    features = graph.features(graph.samples, network.features.bank)
    x = writer.entry(writer.front(graph.op("Sub", features, graph.op("ReduceMean", features, [0]))))
    graph.save(writer.pool(writer.blocks(x)), path)


class _Writer:
    def __init__(self, network: CamPlusPlus, activations: Activations) -> None:
        self.graph = Graph()
        self.state = {name: value.double().numpy() for name, value in network.state_dict().items()}
        self.activations = activations

    def grid(self, module: str, zero: int) -> Grid:
        # In the front a peak is one value in thousands, and clipping it costs less than a coarser step.
        reach = 0.75 if module.startswith("head") else 1
        below, above = self.activations[f"{module}.peaks"].astype(np.float64) * reach
        return Grid.reaching(np.maximum(below, above) if zero == SIGNED else above, zero)

    def affine(self, norm: str) -> tuple[Floats, Floats]:
        """A batch normalisation as a gain and a shift."""
        gain = self.state.get(f"{norm}.weight", 1) / np.sqrt(
            self.state[f"{norm}.running_var"] + _NORM_EPSILON
        )
        return gain, self.state.get(f"{norm}.bias", 0) - gain * self.state[f"{norm}.running_mean"]

    def folded(self, conv: str, norm: str | None) -> Convolution:
        """A convolution and the batch normalisation after it."""
        weight = self.state[f"{conv}.weight"]
        gain, shift = self.affine(norm) if norm else (np.ones(len(weight)), np.zeros(len(weight)))
        mean, active = self.activations[f"{conv}.input"].astype(np.float64)
        return Convolution((weight.T * gain).T, shift, mean, active)

    def plane(self, x: Bytes, conv: str, norm: str, out: Grid, stride: int = 1) -> Bytes:
        """A convolution over (time, frequency). With time first, the front's output needs no transposing."""
        folded = self.folded(conv, norm)
        copies = len(x.grid.step) // len(folded.mean)
        weight = folded.weight.swapaxes(2, 3).repeat(copies, 1) / copies
        folded = replace(folded, weight=weight, mean=folded.mean.repeat(copies))
        pads = [weight.shape[-1] // 2] * 4
        return convolve(self.graph, x, folded, out, strides=[1, stride], pads=pads)

    def front(self, features: str) -> Bytes:
        # The fast kernel wants four channels. Four copies, each rounded differently, are also more exact.
        grid = Grid.reaching(_FEATURE_PEAKS, SIGNED)
        copies = self.graph.op("MatMul", self.graph.op("Reshape", features, [-1, 1]), 1 / grid.step[None])
        steps = self.graph.op("Reshape", copies, [1, -1, BANDS, len(grid.step)])
        x = self.plane(
            quantise(self.graph, steps, grid), "head.conv1", "head.bn1", self.grid("head.bn1", RECTIFIED)
        )
        for layer in ("head.layer1", "head.layer2"):
            # Summands must have proportional steps, so a layer's sums share one profile over the channels.
            sums = [self.grid(f"{layer}.{part}", SIGNED).step for part in ("0", "0.bn2", "1", "1.bn2")]
            profile = np.exp(np.log(sums).mean(0))
            x = self.residual(self.residual(x, f"{layer}.0", profile, 2), f"{layer}.1", profile, 1)
        return self.plane(x, "head.conv2", "head.bn2", self.grid("head.bn2", RECTIFIED), 2)

    def residual(self, x: Bytes, block: str, profile: Floats, stride: int) -> Bytes:
        def alike(module: str, zero: int) -> Grid:
            own = self.grid(module, zero)
            return Grid(profile * (own.step / profile).max(), own.zero)

        inner = self.plane(x, f"{block}.conv1", f"{block}.bn1", self.grid(f"{block}.bn1", RECTIFIED), stride)
        inner = self.plane(inner, f"{block}.conv2", f"{block}.bn2", alike(f"{block}.bn2", SIGNED))
        if stride > 1:
            norm = f"{block}.shortcut.1"
            x = self.plane(x, f"{block}.shortcut.0", norm, alike(norm, SIGNED), stride)
        return add(self.graph, inner, x, alike(block, RECTIFIED))

    def entry(self, x: Bytes) -> Bytes:
        conv = self.folded("xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm")
        # Torch flattens the front channel by channel, and this layout band by band.
        order = np.arange(len(conv.mean)).reshape(FRONT_CHANNELS, -1).T.ravel()
        conv = replace(conv, weight=conv.weight[:, order], mean=conv.mean[order])
        flat = self.graph.op("Reshape", x.name, [1, -1, len(order)])
        x = Bytes(flat, Grid(np.tile(x.grid.step, BANDS // 8), np.tile(x.grid.zero, BANDS // 8)))
        return convolve(self.graph, x, conv, self.grid("xvector.tdnn", RECTIFIED), strides=[2], pads=[2, 2])

    def timeline(self, x: Bytes) -> tuple[str, str]:
        """`campplus.Timeline` for one clip: the context weights (segments, frames), and each frame's segment."""
        op = self.graph.op
        count = self.graph.length(x.name, 1)
        segment = op("Div", op("Range", 0, count, 1), SEGMENT)
        segments = op("Unsqueeze", op("Div", op("Range", 0, count, SEGMENT), SEGMENT), [1])
        member = op("Cast", op("Equal", segments, segment), to=TensorProto.FLOAT)
        overall = op("Reciprocal", op("Cast", count, to=TensorProto.FLOAT))
        return op("Add", op("Div", member, op("ReduceSum", member, [1])), overall), segment

    def blocks(self, x: Bytes) -> Bytes:
        context, segment = self.timeline(x)
        for number, (depth, dilation) in enumerate(BLOCKS, 1):
            for index in range(1, depth + 1):
                layer = f"xvector.block{number}.tdnnd{index}"
                inner = self.mix(x, f"{layer}.nonlinear1", f"{layer}.linear1", f"{layer}.nonlinear2")
                new = self.gated(inner, f"{layer}.cam_layer", dilation, context, segment)
                joined = self.graph.op("Concat", x.name, new.name, axis=2)
                x = Bytes(joined, x.grid.joined(new.grid))
            transit, after = f"xvector.transit{number}", "xvector.out_nonlinear"
            x = self.mix(
                x, f"{transit}.nonlinear", f"{transit}.linear", after if number == len(BLOCKS) else None
            )
        return x

    def mix(self, x: Bytes, before: str, conv: str, after: str | None) -> Bytes:
        out = self.grid(after, RECTIFIED) if after else self.grid(conv, SIGNED)
        mixing = self.folded(conv, after and f"{after}.batchnorm")
        return rectify_and_mix(self.graph, x, *self.affine(f"{before}.batchnorm"), mixing, out)

    def gated(self, x: Bytes, module: str, dilation: int, context: str, segment: str) -> Bytes:
        graph, op = self.graph, self.graph.op
        conv, out = f"{module}.linear_local", self.grid(module, SIGNED)
        shape = {"dilations": [dilation], "pads": [dilation] * 2}
        local = convolve(graph, x, self.folded(conv, None), self.grid(conv, SIGNED), **shape)
        gate = op("Squeeze", op("MatMul", context, steps_of(graph, x)), [0])
        for name, scale, activation in (("linear1", x.grid.step, "Relu"), ("linear2", 1, "Sigmoid")):
            weight, bias = self.state[f"{module}.{name}.weight"][..., 0], self.state[f"{module}.{name}.bias"]
            gate = op(activation, graph.linear(gate, weight * scale, bias))
        gate = op("Gather", op("Mul", gate, local.grid.step / out.step), segment)
        return quantise(graph, op("Mul", steps_of(graph, local), gate), out)

    def pool(self, x: Bytes) -> str:
        op = self.graph.op
        frames = steps_of(self.graph, x)
        mean = op("ReduceMean", frames, [1], keepdims=0)
        apart = op("Sub", frames, mean)
        freedom = op("Cast", op("Sub", self.graph.length(frames, 1), 1), to=TensorProto.FLOAT)
        deviation = op("Sqrt", op("Div", op("ReduceSum", op("Mul", apart, apart), [1], keepdims=0), freedom))
        last = self.folded("xvector.dense.linear", "xvector.dense.nonlinear.batchnorm")
        pooled = op("Concat", mean, deviation, axis=1)
        return op(
            "LpNormalization",
            self.graph.linear(pooled, last.weight[..., 0] * np.tile(x.grid.step, 2), last.bias),
        )
