"""Silero's voice detector over a whole recording at once.

Its convolutions span at most four steps of one chunk, so each is written as a single matrix product over all
chunks, which is three times as fast as the makers' own whole-recording graph.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from voxseal_biometrics.encoders.graph import Graph

_STEPS = 4


def write(weights: Path, path: Path) -> None:
    """The graph takes (chunks, steps, 256) windows of samples and gives each chunk's probability of speech."""
    state = load_file(weights)
    graph = Graph()
    op = graph.op
    parts = op("MatMul", graph.samples, state["stft_conv.weight"][:, 0].T)
    power = op("ReduceSum", op("Reshape", op("Mul", parts, parts), [0, _STEPS, 2, -1]), [2], keepdims=0)
    x, steps = op("Flatten", op("Sqrt", power)), _STEPS
    for number, stride in enumerate((1, 2, 2, 1), 1):
        weight = _unrolled(state[f"conv{number}.weight"], steps, stride)
        steps //= stride
        x = op("Relu", graph.linear(x, weight, np.tile(state[f"conv{number}.bias"], steps)))
    x = graph.lstm(op("Unsqueeze", x, [1]), state, "lstm_cell.{}")
    x = graph.linear(
        op("Relu", op("Flatten", x)), state["final_conv.weight"][..., 0], state["final_conv.bias"]
    )
    graph.save(op("Sigmoid", x), path)


def _unrolled(kernel: NDArray[Any], steps: int, stride: int) -> NDArray[Any]:
    """A zero-padded convolution of width 3 as a matrix over (step, channel)."""
    return np.asarray(sum(np.kron(np.eye(steps, k=tap - 1)[::stride], kernel[..., tap]) for tap in range(3)))
