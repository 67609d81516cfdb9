"""From a recording to what Whisper's encoder makes of its speech, with the pauses cut short."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.detection import CHUNK, VoiceDetector
from voxseal_biometrics.downloads import WebFile, cached, fetch, sha256_of
from voxseal_biometrics.runtime import open_session, writers_hash
from voxseal_biometrics.speech import MAYBE_SPEECH, levelled
from voxseal_errors import AudioError

WHISPER = WebFile(
    "https://huggingface.co/openai/whisper-tiny/resolve/169d4a4341b33bc18d8881c4b69c2e104e1cc0af/model.safetensors",
    "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
)
WRITER = Path(__file__).with_name("whisper_graph.py")
TAIL = 12
"""Frames of silence, 20 ms each, that follow the speech."""
MAX_SPEECH_SECONDS = 29
"""With the tail, this still fits Whisper's 30 s."""

# Whisper ignores a little noise but cannot hear a digit that was cut, so this keeps more than `find_speech`.
_MARGIN_CHUNKS = 5


class Listener:
    """One listener may serve many threads."""

    def __init__(self, threads: int | None) -> None:
        def write(path: Path) -> None:
            from voxseal_biometrics.liveness import whisper_graph

            whisper_graph.write_encoder(fetch(WHISPER), path)

        self._detector = VoiceDetector()
        self._session = open_session(cached(graph_name("encoder", WRITER), write), threads)

    def encode(self, samples: Samples) -> NDArray[np.float32] | None:
        """(1, frames, width), or None if the recording holds no speech or more than any phrase takes."""
        try:
            samples = levelled(samples)
        except AudioError:
            return None
        spoken = self._detector.probabilities(samples) > MAYBE_SPEECH
        near = np.convolve(spoken, np.ones(2 * _MARGIN_CHUNKS + 1))[_MARGIN_CHUNKS:] > 0
        speech = samples[np.repeat(near, CHUNK)[: len(samples)]]
        if not speech.any() or len(speech) > MAX_SPEECH_SECONDS * RATE:
            return None
        padded = np.pad(speech, (0, TAIL * RATE // 50))
        return np.asarray(self._session.run(None, {"samples": padded})[0])


def graph_name(half: str, *sources: Path) -> str:
    """A name for the cache that changes with anything that the graph is made from."""
    hashes = [WHISPER.sha256, writers_hash(), *map(sha256_of, sources)]
    return "-".join(["whisper", half, *(value[:10] for value in hashes)]) + ".onnx"
