"""Runs whisper-tiny: its encoder on a recording's speech, and its decoder, adapted to digits, on the result."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.downloads import WebFile, fetch
from voxseal_biometrics.graphs.runtime import Session, cached_graph, open_session
from voxseal_biometrics.liveness.search import Words
from voxseal_biometrics.speech import MAYBE_SPEECH, levelled
from voxseal_biometrics.vad import CHUNK, VoiceDetector
from voxseal_errors import AudioError

WHISPER = WebFile(
    "https://huggingface.co/openai/whisper-tiny/resolve/169d4a4341b33bc18d8881c4b69c2e104e1cc0af/model.safetensors",
    "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
)
FITTED = Path(__file__).with_name("fitted.safetensors")
"""What adapts the decoder: low-rank updates, and each language's prompt and digits."""
TAIL = 12
"""Frames of silence, 20 ms each, that follow the speech."""
MAX_SPEECH_SECONDS = 29
"""With the tail, this still fits Whisper's 30 s."""

# Whisper ignores a little noise but cannot recognise a digit that was cut, so this keeps more than `find_speech`.
_MARGIN_CHUNKS = 5


class WhisperEncoder:
    """One encoder may serve many threads."""

    def __init__(self, threads: int | None) -> None:
        def write(path: Path) -> None:
            from voxseal_biometrics.liveness import whisper_graph

            whisper_graph.write_encoder(fetch(WHISPER), path)

        self._detector = VoiceDetector()
        self._session = _open("encoder", write, threads)

    def encode(self, samples: Samples) -> NDArray[np.float32] | None:
        """(1, frames, width), with the pauses cut short. None for no speech, or more than any phrase takes."""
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


class WhisperDecoder:
    """One decoder may serve many threads."""

    def __init__(self, threads: int | None) -> None:
        def write(path: Path) -> None:
            from voxseal_biometrics.liveness import whisper_graph

            whisper_graph.write_decoder(fetch(WHISPER), FITTED, TAIL, path)

        self._session = _open("decoder", write, threads)

    def predict(self, encoded: NDArray[np.float32], language: int, words: Words) -> NDArray[np.float32]:
        """A `search.Predict`, given what the encoder returned and a language's index in FITTED."""
        inputs = {"language": np.array(language, np.int64), "words": np.array(words, np.int64)}
        return np.asarray(self._session.run(None, {"encoded": encoded, **inputs})[0])


def _open(half: str, write: Callable[[Path], None], threads: int | None) -> Session:
    name = f"whisper-{half}-{WHISPER.sha256[:16]}"
    return open_session(cached_graph(name, write, FITTED, *Path(__file__).parent.glob("*.py")), threads)
