"""Whisper's encoder and decoder as two ONNX graphs for the CPU, written straight from the checkpoint.

Whisper was trained on 30 s windows. These graphs take only the frames that hold the recording, which makes
a 3 s phrase ten times less work.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from safetensors.numpy import load_file

from voxseal_biometrics.features import FRAME, slaney_bank
from voxseal_biometrics.graphs.builder import Graph
from voxseal_biometrics.liveness.search import END, OTHER

LAYERS, HEADS, WIDTH, BANDS = 4, 6, 384, 80
BLOCK = 128
COMMON_TOKENS = 4000
"""Tokens are numbered roughly by frequency. These few stand for every word that is not a digit."""

Weights = Mapping[str, NDArray[np.float32]]


class _Transformer(Graph):
    """The layers that both halves are made of. Activations are (1, positions, WIDTH)."""

    def __init__(self, weights: Weights, half: str) -> None:
        super().__init__()
        self.weights = {name.removeprefix(f"model.{half}."): value for name, value in weights.items()}

    def product(self, x: str, weight: NDArray[np.float32], bias: NDArray[np.float32] | None = None) -> str:
        """`x @ weight.T + bias` in eight bits. A scale for each block confines Whisper's outlier channels."""
        outputs, inputs = weight.shape
        blocks = np.pad(weight, [(0, 0), (0, -inputs % BLOCK)]).reshape(outputs, -1, BLOCK)
        scale = np.abs(blocks).max(axis=2) / 127
        integers = (np.rint(blocks / scale[..., None]) + 128).astype(np.uint8)
        rest = () if bias is None else ("", "", bias)
        shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
        return self.op("com.microsoft.MatMulNBits", x, integers, scale, *rest, **shape)

    def dense(self, x: str, name: str) -> str:
        return self.product(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def normalise(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def attend(self, x: str, name: str, memory: Sequence[str] = (), *, causal: bool = False) -> str:
        """Attention with its residual: to `memory`'s keys and values, or else to `x` itself."""
        normal = self.normalise(x, f"{name}_layer_norm")
        query = self.dense(normal, f"{name}.q_proj")
        memory = memory or [self.dense(normal, f"{name}.{part}_proj") for part in "kv"]
        mixed = self.op(
            "com.microsoft.MultiHeadAttention", query, *memory, num_heads=HEADS, unidirectional=int(causal)
        )
        return self.op("Add", x, self.dense(mixed, f"{name}.out_proj"))

    def feed_forward(self, x: str, layer: str) -> str:
        hidden = self.dense(self.normalise(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.op("Add", x, self.dense(self.op("com.microsoft.Gelu", hidden), f"{layer}.fc2"))

    def add_positions(self, x: str) -> str:
        positions = self.op("Range", 0, self.length(x, 1), 1)
        return self.op("Add", x, self.op("Gather", self.weights["embed_positions.weight"], positions))


def write_encoder(checkpoint: Path, path: Path) -> None:
    """From `samples` to the encoder's output."""
    graph = _Transformer(load_file(checkpoint), "encoder")
    op = graph.op

    energy = graph.features(op("Pad", graph.samples, [FRAME // 2, FRAME // 2 - 1]), slaney_bank(BANDS))
    decades = op("Div", op("Log", op("Max", energy, 1e-10)), np.log(10))
    decades = op("Max", decades, op("Sub", op("ReduceMax", decades, keepdims=0), 8.0))
    x = op("Div", op("Add", decades, 4.0), 4.0)
    for name, stride in (("conv1", 1), ("conv2", 2)):
        windows = op("Add", op("Unsqueeze", op("Range", 0, graph.length(x), stride), [1]), [0, 1, 2])
        x = op("Flatten", op("Gather", op("Pad", x, [1, 0, 1, 0]), windows))
        taps = graph.weights[f"{name}.weight"].transpose(0, 2, 1).reshape(WIDTH, -1)
        x = op("com.microsoft.Gelu", graph.product(x, taps, graph.weights[f"{name}.bias"]))
    x = graph.add_positions(op("Unsqueeze", x, [0]))
    for layer in range(LAYERS):
        x = graph.feed_forward(graph.attend(x, f"layers.{layer}.self_attn"), f"layers.{layer}")
    graph.save(graph.normalise(x, "layer_norm"), path)


def write_decoder(checkpoint: Path, fitted_path: Path, tail_frames: int, path: Path) -> None:
    """From the `encoded` recording, a `language`'s number and `words` to what `search.Predict` returns."""
    graph = _Transformer(load_file(checkpoint), "decoder")
    op = graph.op
    fitted = {name: value.astype(np.float32) for name, value in load_file(fitted_path).items()}
    for name in [name.removesuffix(".up") for name in fitted if name.endswith(".up")]:
        graph.weights[f"{name}.weight"] += fitted[f"{name}.up"] @ fitted[f"{name}.down"]
    prompt, words, answers, other_bias = (
        op("Gather", fitted[name], "language") for name in ("prompts", "words", "answers", "other_bias")
    )

    # In so short a window the decoder would start over at the end, unless the end is marked.
    speech, tail = (
        op("Slice", "encoded", [start], [stop], [1])
        for start, stop in ((0, -tail_frames), (-tail_frames, 2**31))
    )
    encoded = op("Concat", speech, op("Add", tail, fitted["tail"]), axis=1)
    x = graph.add_positions(op("Unsqueeze", op("Concat", prompt, op("Gather", words, "words"), axis=0), [0]))
    for layer in (f"layers.{number}" for number in range(LAYERS)):
        memory = [graph.dense(encoded, f"{layer}.encoder_attn.{part}_proj") for part in "kv"]
        x = graph.attend(x, f"{layer}.self_attn", causal=True)
        x = graph.feed_forward(graph.attend(x, f"{layer}.encoder_attn", memory), layer)
    x = op("Slice", op("Squeeze", x, [0]), [fitted["prompts"].shape[1] - 1], [2**31], [0])
    x = graph.normalise(x, "layer_norm")

    common = op("Add", graph.product(x, graph.weights["embed_tokens.weight"][:COMMON_TOKENS]), other_bias)
    scores = op("Concat", op("Gemm", x, answers, transB=1), op("ReduceLogSumExp", common, [1]), axis=1)
    scores = op("Gather", scores, [*range(OTHER), END, OTHER], axis=1)
    inputs = {"encoded": TensorProto.FLOAT, "language": TensorProto.INT64, "words": TensorProto.INT64}
    graph.save(op("LogSoftmax", scores), path, inputs)
