"""An encoder on the CPU, through ONNX Runtime. It never needs torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.graphs.runtime import cached_graph, open_session
from voxseal_biometrics.pack import IMPORTED, Pack
from voxseal_errors import InputError


class CpuEncoder:
    def __init__(self, pack: Pack, checkpoint: Path, threads: int) -> None:
        graph = checkpoint if pack.description.encoder == IMPORTED else _graph_of(pack, checkpoint)
        self._session = open_session(graph, threads)

    def __call__(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        return np.concatenate([self._session.run(None, {"samples": clip})[0] for clip in clips])


def _graph_of(pack: Pack, checkpoint: Path) -> Path:
    described = pack.description
    # Copies of one model share a description, and must not share a graph.
    weights = pack.manifest.weights_sha256 or described.checkpoint_sha256

    def write(path: Path) -> None:
        try:
            ENCODERS[described.encoder].write_graph(checkpoint, pack.activations(), path)
        except (LookupError, ValueError):
            raise InputError(
                f"the weights or activations of {pack.folder} do not fit its encoder; get the pack again"
            ) from None

    name = f"{described.encoder}-{weights[:16]}-{described.activations_sha256[:12]}"
    return cached_graph(name, write, *Path(__file__).parent.glob("*.py"))
