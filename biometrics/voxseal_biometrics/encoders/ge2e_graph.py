"""GE2E for the CPU, in float32."""

from pathlib import Path

import numpy as np

from voxseal_biometrics.encoders import Activations
from voxseal_biometrics.encoders.features import HOP
from voxseal_biometrics.encoders.ge2e import COVERED, PADDING, STEP, WINDOW, Ge2e
from voxseal_biometrics.encoders.graph import Graph


def write(network: Ge2e, activations: Activations, path: Path) -> None:
    """Write the graph. Nothing in it is quantised, so it has no use for `activations`."""
    graph = Graph()
    op = graph.op
    state = {name: value.numpy() for name, value in network.state_dict().items()}

    features = graph.features(op("Pad", graph.samples, PADDING), network.features.bank)
    last_start = op("Max", op("Sub", op("Div", graph.length(graph.samples), HOP), COVERED), 0)
    starts = op("Range", 0, op("Add", last_start, 1), STEP)
    x = op("Gather", features, op("Add", np.arange(WINDOW)[:, None], starts))
    for layer in range(network.lstm.num_layers):
        x = graph.lstm(x, state, f"lstm.{{}}_l{layer}")
    x = graph.linear(op("Gather", x, WINDOW - 1), state["linear.weight"], state["linear.bias"])
    graph.save(op("LpNormalization", op("ReduceSum", op("LpNormalization", op("Relu", x)), [0])), path)
