"""GE2E for the CPU, in float32."""

from pathlib import Path

import numpy as np

from voxseal_biometrics.encoders.architectures import GE2E, Ge2eArchitecture
from voxseal_biometrics.encoders.state_dicts import StateDict
from voxseal_biometrics.features import HOP, slaney_bank
from voxseal_biometrics.graphs.builder import Graph
from voxseal_biometrics.pack import Tensors


def write(state: StateDict, activations: Tensors, path: Path, architecture: Ge2eArchitecture = GE2E) -> None:
    """Write the graph. Nothing in it is quantised, so it has no use for `activations`."""
    graph = Graph()
    op = graph.op
    if state["lstm.weight_ih_l0"].shape != (4 * architecture.width, architecture.bands):
        raise ValueError("the LSTM has another size")

    features = graph.features(op("Pad", graph.samples, architecture.padding), slaney_bank(architecture.bands))
    last_start = op("Max", op("Sub", op("Div", graph.length(graph.samples), HOP), architecture.covered), 0)
    starts = op("Range", 0, op("Add", last_start, 1), architecture.step)
    x = op("Gather", features, op("Add", np.arange(architecture.window)[:, None], starts))
    for layer in range(architecture.layers):
        x = graph.lstm(x, state, f"lstm.{{}}_l{layer}")
    x = graph.linear(op("Gather", x, architecture.window - 1), state["linear.weight"], state["linear.bias"])
    graph.save(op("LpNormalization", op("ReduceSum", op("LpNormalization", op("Relu", x)), [0])), path)
