"""Any recording that people bring, as 16 kHz mono samples."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxseal_biometrics.channels import choose
from voxseal_biometrics.decoding import (
    MAX_SECONDS,
    RATE,
    STREAMED,
    WHOLE,
    Channels,
    Limits,
    decode,
    decode_blocks,
    resample,
    resample_blocks,
)
from voxseal_errors import AudioError

__all__ = [
    "MAX_BYTES",
    "MAX_SECONDS",
    "RATE",
    "Audio",
    "Samples",
    "excerpt",
    "load",
    "require_finite",
    "stream",
    "to_bytes",
]

MAX_BYTES = 128 * 2**20

Samples = NDArray[np.float32]
Audio = str | os.PathLike[str] | bytes | tuple[ArrayLike, int]

_OFFSET = 0.05
_SILENT, _QUIET, _OVERLOUD = 1e-7, 0.03, 2.0
_RESTORED_PEAK = 0.3
_BLOCK = 2**16
_NONBLOCK, _BINARY = getattr(os, "O_NONBLOCK", 0), getattr(os, "O_BINARY", 0)
"""Windows lacks the first, and only Windows has the second."""


def load(audio: Audio, *, channel: int | None = None) -> Samples:
    """Decode a path, a file's bytes or `(samples, rate)` to finite 16 kHz mono samples.

    `channel` counts from 1. An ordinary recording keeps its level; an offset is removed, and a very quiet
    or overscaled one is brought to an ordinary level.
    """
    if isinstance(audio, tuple):
        channels, rate = _array(audio, WHOLE)
        return _mono(channels if rate == RATE else resample(_frames(channels, rate)), channel)
    return _mono(decode(io.BytesIO(to_bytes(audio))), channel)


def excerpt(path: str | os.PathLike[str], start: float, end: float, *, channel: int | None = None) -> Samples:
    """`load` the seconds from `start` to `end` of a file. The limits apply to the excerpt alone."""
    with _open(path) as file:
        return _mono(decode(file, (start, end)), channel)


def stream(audio: Audio) -> Iterator[tuple[Channels, float | None]]:
    """Hours of audio at 16 kHz, a moment at a time, each with the seconds in all if they are known.

    Nothing is kept, so a file may have any size. A pipe cannot be sought in, and is read whole as by `load`.
    """
    if isinstance(audio, tuple):
        channels, rate = _array(audio, STREAMED)
        for block in resample_blocks(_frames(channels, rate), STREAMED):
            yield block, len(channels) / rate
    elif isinstance(audio, str | os.PathLike):
        with _open(audio) as file:
            yield from decode_blocks(file if file.seekable() else io.BytesIO(to_bytes(_read(file))))
    else:
        yield from decode_blocks(io.BytesIO(audio if isinstance(audio, bytes) else to_bytes(audio)))


def require_finite(channels: Channels) -> None:
    if not np.isfinite(channels).all():
        raise AudioError("the recording holds NaN or infinite samples; record it again")


def to_bytes(audio: Audio) -> bytes:
    """A file's own bytes, or an array as a lossless file, for sending to a verifier."""
    if isinstance(audio, str | os.PathLike):
        with _open(audio) as file:
            data = _read(file)
    elif isinstance(audio, tuple):
        data = _wav(*_array(audio, WHOLE))
    elif isinstance(audio, bytes | bytearray | memoryview):
        data = bytes(audio)
    else:
        raise AudioError(f"audio cannot be a {type(audio).__name__}; pass a path, bytes or (samples, rate)")
    if not data:
        raise AudioError("the recording is empty; record it again")
    if len(data) > MAX_BYTES:
        raise AudioError(f"the recording is larger than {MAX_BYTES >> 20} MiB; cut it, or save it as FLAC")
    return data


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file or a pipe. FFmpeg never sees the name, so it is neither an address nor a hint of format."""
    try:
        # Opening a pipe that nobody writes to would otherwise wait for ever.
        descriptor = os.open(path, os.O_RDONLY | _NONBLOCK | _BINARY)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "not a file name")
        raise AudioError(f"cannot open {os.fspath(path)[:200]!r} ({reason}); check the path") from None
    try:
        mode = os.fstat(descriptor).st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
            raise AudioError(f"{os.fspath(path)!r} is a folder or a device; name an audio file")
        if _NONBLOCK:
            os.set_blocking(descriptor, True)
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            yield file
    except OSError as error:
        raise AudioError(f"cannot read {os.fspath(path)!r} ({error.strerror}); check the disk") from None
    finally:
        os.close(descriptor)


def _read(file: BinaryIO) -> bytes:
    """Read to the end, or to just past the limit."""
    data = io.BytesIO()
    while data.tell() <= MAX_BYTES and data.write(file.read(2**18)):
        pass
    return data.getvalue()


def _array(audio: tuple[ArrayLike, int], limits: Limits) -> tuple[Channels, int]:
    """Check `(samples, rate)`, and scale integers so that their type's range becomes -1 to 1."""
    try:
        samples, rate = np.asarray(audio[0]), int(audio[1])
        usable = (
            len(audio) == 2 and rate == audio[1] and samples.dtype.kind in "fiu" and 1 <= samples.ndim <= 2
        )
    except (TypeError, ValueError, IndexError, OverflowError, RuntimeError):
        usable = False
    if not usable:
        raise AudioError("pass (samples, rate): numbers in one or two dimensions, then a whole number of Hz")
    if not samples.size:
        raise AudioError("the recording is empty; record it again")
    samples = samples.reshape(len(samples), -1)
    if samples.shape[0] < samples.shape[1]:
        samples = samples.T
    limits.check(
        rate=rate, channels=samples.shape[1], seconds=len(samples) / max(rate, 1), samples=samples.size
    )
    with np.errstate(over="ignore"):
        channels = samples.astype(np.float32, order="C", copy=False)
    if samples.dtype.kind != "f":
        # Python's own integers arrive as int64, and in practice hold 16-bit samples.
        channels *= 2.0 ** (1 - 8 * (2 if samples.itemsize == 8 else samples.itemsize))
        channels -= samples.dtype.kind == "u"
    return channels, rate


def _frames(channels: Channels, rate: int) -> Iterator[av.AudioFrame]:
    for start in range(0, len(channels), _BLOCK):
        block = channels[start : start + _BLOCK].reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(block, "flt", f"{channels.shape[1]}c")
        frame.rate = rate
        yield frame


def _wav(channels: Channels, rate: int) -> bytes:
    with av.open(file := io.BytesIO(), "w", "wav") as container:
        stream = container.add_stream("pcm_f32le", rate, layout=f"{channels.shape[1]}c")
        assert isinstance(stream, av.AudioStream)
        for frame in _frames(channels, rate):
            container.mux(stream.encode(frame))
    return file.getvalue()


def _mono(channels: Channels, channel: int | None) -> Samples:
    if not channels.size:
        raise AudioError("the recording is empty; record it again")
    require_finite(channels)
    samples = choose(channels, channel).copy()
    mean, low, high = float(samples.mean(dtype=np.float64)), float(samples.min()), float(samples.max())
    offset = mean if abs(mean) > _OFFSET * (high - low) / 2 else 0.0
    peak = max(high - offset, offset - low)
    gain = _RESTORED_PEAK / peak if _SILENT < peak < _QUIET or peak > _OVERLOUD else 1.0
    if offset or gain != 1:
        samples = ((samples.astype(np.float64) - offset) * gain).astype(np.float32)
    return samples
