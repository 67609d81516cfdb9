"""Voice detection: how likely each 32 ms of a recording is to be speech."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.downloads import WheelFile, cached, fetch
from voxseal_biometrics.runtime import open_session, writers_hash

CHUNK = 512
SILERO = WheelFile(
    "silero-vad==6.3",
    "silero_vad/data/silero_vad_16k.safetensors",
    "64cf7fecff23d5f1c4053940a94290b21959efae78b32b6e535f69758591797d",
)
_CONTEXT, _WINDOW, _HOP = 64, 256, 128


class VoiceDetector:
    """Silero VAD. One detector may serve many threads."""

    def __init__(self) -> None:
        def write(path: Path) -> None:
            from voxseal_biometrics.encoders import silero_graph

            silero_graph.write(fetch(SILERO), path)

        self._session = open_session(cached(f"silero-{SILERO.sha256[:16]}-{writers_hash()}.onnx", write), 1)

    def probabilities(self, samples: Samples) -> NDArray[np.float32]:
        """One for each CHUNK samples, the last of which may be incomplete."""
        view = np.lib.stride_tricks.sliding_window_view
        chunks = view(np.pad(samples, (_CONTEXT, -len(samples) % CHUNK)), _CONTEXT + CHUNK)[::CHUNK]
        mirrored = np.hstack([chunks, chunks[:, -2 : -2 - _CONTEXT : -1]])
        windows = np.ascontiguousarray(view(mirrored, _WINDOW, axis=1)[:, ::_HOP])
        return np.asarray(self._session.run(None, {"samples": windows})[0][:, 0])
