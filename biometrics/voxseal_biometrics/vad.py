"""Voice activity detection (VAD): how likely each 32 ms of a recording is to be speech."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.downloads import WheelFile, fetch
from voxseal_biometrics.graphs.runtime import cached_graph, open_session

CHUNK = 512
SILERO = WheelFile(
    "silero-vad==6.3",
    "silero_vad/data/silero_vad_16k.safetensors",
    "64cf7fecff23d5f1c4053940a94290b21959efae78b32b6e535f69758591797d",
)
_CONTEXT, _WINDOW, _HOP, _STEPS = 64, 256, 128, 4


class VoiceDetector:
    """Silero VAD, over a whole recording at once. One detector may serve many threads."""

    def __init__(self) -> None:
        graph = cached_graph(f"silero-{SILERO.sha256[:16]}", _write_graph, Path(__file__))
        self._session = open_session(graph, 1)

    def probabilities(self, samples: Samples) -> NDArray[np.float32]:
        """One for each CHUNK samples, the last of which may be incomplete."""
        view = np.lib.stride_tricks.sliding_window_view
        chunks = view(np.pad(samples, (_CONTEXT, -len(samples) % CHUNK)), _CONTEXT + CHUNK)[::CHUNK]
        mirrored = np.hstack([chunks, chunks[:, -2 : -2 - _CONTEXT : -1]])
        windows = np.ascontiguousarray(view(mirrored, _WINDOW, axis=1)[:, ::_HOP])
        return np.asarray(self._session.run(None, {"samples": windows})[0][:, 0])


def _write_graph(path: Path) -> None:
    """The graph takes (chunks, steps, 256) windows of samples and gives each chunk's probability of speech.

    Silero's convolutions span at most four steps of one chunk, so each is written as a single matrix product
    over all chunks, which is three times as fast as the makers' own whole-recording graph.
    """
    from voxseal_biometrics.graphs.builder import Graph  # Importing onnx is slow, and needed only once.

    state = load_file(fetch(SILERO))
    graph = Graph()
    op = graph.op
    parts = op("MatMul", graph.samples, state["stft_conv.weight"][:, 0].T)
    power = op("ReduceSum", op("Reshape", op("Mul", parts, parts), [0, _STEPS, 2, -1]), [2], keepdims=0)
    x, steps = op("Flatten", op("Sqrt", power)), _STEPS
    for number, stride in enumerate((1, 2, 2, 1), 1):
        weight = _unrolled(state[f"conv{number}.weight"], steps, stride)
        steps //= stride
        x = op("Relu", graph.linear(x, weight, np.tile(state[f"conv{number}.bias"], steps)))
    x = op("Relu", op("Flatten", graph.lstm(op("Unsqueeze", x, [1]), state, "lstm_cell.{}")))
    x = graph.linear(x, state["final_conv.weight"][..., 0], state["final_conv.bias"])
    graph.save(op("Sigmoid", x), path)


def _unrolled(kernel: NDArray[Any], steps: int, stride: int) -> NDArray[Any]:
    """A zero-padded convolution of width 3 as a matrix over (step, channel)."""
    return np.asarray(sum(np.kron(np.eye(steps, k=tap - 1)[::stride], kernel[..., tap]) for tap in range(3)))
