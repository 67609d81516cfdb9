"""An encoder on the CPU, through ONNX Runtime. Torch is needed only the first time, to write the graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from biometrics.audio import Samples
from biometrics.downloads import cached
from biometrics.encoders import ENCODERS
from biometrics.pack import Pack
from biometrics.runtime import open_session, writers_hash


class CpuEncoder:
    def __init__(self, pack: Pack, checkpoint: Path, threads: int) -> None:
        described = pack.description
        inputs = f"{described.checkpoint_sha256[:16]}-{described.activations_sha256[:12]}-{writers_hash()}"
        graph = cached(
            f"{described.encoder}-{inputs}.onnx",
            lambda path: ENCODERS[described.encoder].write_graph(checkpoint, pack.activations(), path),
        )
        self._session = open_session(graph, threads)

    def __call__(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        return np.concatenate([self._session.run(None, {"samples": clip})[0] for clip in clips])
