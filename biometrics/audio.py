"""Any recording that people bring, as 16 kHz mono samples."""

import io
import os
from pathlib import Path

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from biometrics.errors import AudioError

RATE = 16_000
MAX_BYTES = 128 * 2**20
MAX_SECONDS = 600

Samples = NDArray[np.float32]
Audio = str | os.PathLike[str] | bytes | tuple[ArrayLike, int]


def load(audio: Audio, *, channel: int | None = None) -> Samples:
    """Decode a path, a file's bytes or `(samples, rate)` to finite 16 kHz mono samples."""
    if isinstance(audio, tuple) and audio[1] == RATE and np.ndim(audio[0]) == 1:
        samples = np.asarray(audio[0], np.float32)
    else:
        resampler = av.AudioResampler("fltp", rate=RATE)
        try:
            with av.open(io.BytesIO(to_bytes(audio)), "r", options={"protocol_whitelist": "none"}) as file:
                frames = [out for frame in [*file.decode(audio=0), None] for out in resampler.resample(frame)]
            channels = np.concatenate([frame.to_ndarray() for frame in frames], axis=1, dtype=np.float32)
        except (av.FFmpegError, IndexError, ValueError):
            raise AudioError("this is not a recording that can be read; save it as WAV or FLAC") from None
        samples = channels[channel - 1] if channel else channels.mean(axis=0)
    if not np.isfinite(samples).all():
        raise AudioError("the recording holds NaN or infinite samples; record it again")
    return samples


def to_bytes(audio: Audio) -> bytes:
    """A file's own bytes, or an array as a lossless file in memory."""
    if isinstance(audio, bytes):
        return audio
    if not isinstance(audio, tuple):
        return Path(audio).read_bytes()
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio[0], np.float32)[None], "flt", "mono")
    frame.rate = audio[1]
    with av.open(buffer := io.BytesIO(), "w", "wav") as file:
        file.mux(file.add_stream("pcm_f32le", audio[1], layout="mono").encode(frame))
    return buffer.getvalue()
