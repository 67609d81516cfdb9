"""Files to samples, through FFmpeg's libraries, with a stranger's file in mind.

The decoder reads the one stream of bytes that it is handed, may open nothing else, uses only the listed
containers and codecs, and stops as soon as a limit is passed. Nothing that a header claims is trusted.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from typing import BinaryIO, cast

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from voxseal_errors import AudioError

RATE = 16_000
MAX_SECONDS = 600
MAX_CHANNELS = 8
MIN_RATE, MAX_RATE = 4_000, 384_000

_MAX_PACKETS_A_SECOND = 400  # Opus has the shortest packets, of 2.5 ms.
_MAX_PARTS = 8
_MAX_DAMAGE = 0.05
_PREROLL_SECONDS = 0.5  # Lossy codecs need some earlier packets to settle after a seek.

_CONTAINERS = "wav,w64,flac,mp3,aac,mov,matroska,ogg,amr,aiff,caf,au,asf,nistsphere,wv"
_NAMED_CODECS = (
    "aac,ac3,adpcm_ima_qt,adpcm_ima_wav,adpcm_ms,alac,amrnb,amrwb,eac3,flac,g722,g726,g726le,gsm,gsm_ms,ilbc,"
    "mp2,mp3float,opus,speex,vorbis,wavpack,wmapro,wmav1,wmav2,wmavoice"
)
_CODECS = {*_NAMED_CODECS.split(","), *(name for name in av.codecs_available if name.startswith("pcm_"))}
_OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": _CONTAINERS,
    # Without this, opening a file would run the video and image decoders on its other streams.
    "codec_whitelist": ",".join(_CODECS),
    "max_streams": "32",
    # FFmpeg searches 16-bit WAV for disguised surround sound, which takes longer than decoding it.
    "max_probe_packets": "1",
    "max_size": "8192",
}

Channels = NDArray[np.float32]
"""One row for each instant, one column for each channel."""


@dataclass(frozen=True)
class Limits:
    seconds: int
    samples: int
    """Over all channels, before resampling."""

    def check(self, *, rate: int, channels: int, seconds: float, samples: int) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(f"the sample rate is {rate:,} Hz; use one from {MIN_RATE:,} to {MAX_RATE:,} Hz")
        if channels > MAX_CHANNELS:
            raise AudioError(f"the recording has {channels} channels; keep at most {MAX_CHANNELS}")
        if seconds > self.seconds + 0.5:  # Encoders pad a little.
            length = f"{self.seconds // 3600} hours" if self.seconds > 3600 else f"{self.seconds} s"
            raise AudioError(f"the recording is longer than {length}; cut it to the part that matters")
        if samples > self.samples:
            raise AudioError(
                "the recording is too long for its rate and channels; cut it, or save it as mono"
            )


WHOLE = Limits(MAX_SECONDS, 2**27)
"""For a recording that is held in memory. Ten minutes of stereo at 96 kHz fit."""
STREAMED = Limits(12 * 3600, 2**33)
"""For one that is processed a block at a time. Twelve hours of stereo at 96 kHz fit."""


def decode(file: BinaryIO, span: tuple[float, float] | None = None) -> Channels:
    """A file's channels at 16 kHz: all of it, or from one second to another."""
    with _opened(file, WHOLE) as (container, frames):
        return resample(frames) if span is None else _excerpt(container, frames, *span)


def decode_blocks(file: BinaryIO) -> Iterator[tuple[Channels, float | None]]:
    """A long file's channels at 16 kHz, a moment at a time, each with the seconds that the file claims in all."""
    with _opened(file, STREAMED) as (container, frames):
        claimed = container.duration / av.time_base if container.duration else None
        # The claim only ever refuses, which saves hours of work. What is decoded is still counted.
        STREAMED.check(rate=RATE, channels=1, seconds=claimed or 0, samples=0)
        for block in resample_blocks(frames, STREAMED):
            yield block, claimed


def resample(frames: Iterable[av.AudioFrame]) -> Channels:
    return join(list(resample_blocks(frames, WHOLE)))


def resample_blocks(frames: Iterable[av.AudioFrame], limits: Limits) -> Iterator[Channels]:
    """Frames at 16 kHz. Their form may change a few times, as it does in files joined end to end."""
    parts = groupby(_within(limits, frames), lambda frame: (frame.rate, frame.layout.name, frame.format.name))
    for number, (_, part) in enumerate(parts):
        if number == _MAX_PARTS:
            raise AudioError("the file keeps changing its format, so it is probably damaged; record it again")
        resampler = av.AudioResampler("flt", rate=RATE)
        for frame in chain(part, [None]):
            for out in resampler.resample(frame):
                yield np.asarray(out.to_ndarray(), np.float32).reshape(out.samples, -1)


def join(blocks: Sequence[Channels]) -> Channels:
    if not blocks:
        raise AudioError("the recording is empty; record it again")
    width = max(block.shape[1] for block in blocks)
    return np.concatenate([b if b.shape[1] == width else np.tile(b, width)[:, :width] for b in blocks])


@contextmanager
def _opened(file: BinaryIO, limits: Limits) -> Iterator[tuple[InputContainer, Iterator[av.AudioFrame]]]:
    big_endian = file.read(4) == b"RIFX"
    file.seek(0)
    try:
        with av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore") as container:
            stream = container.streams.best("audio")
            if not isinstance(stream, av.AudioStream):
                raise AudioError("the file has no sound track; send the recording itself")
            yield container, _frames(container, stream, big_endian, limits)
    except (av.FFmpegError, OSError, ValueError, OverflowError):
        # Dropping the cause keeps whatever FFmpeg quoted from the file out of logs.
        raise AudioError(
            "the file is not audio, or is damaged or unfinished (playlists are not followed); "
            "send the recording itself, as WAV, FLAC, MP3, M4A, Ogg, WebM or AMR"
        ) from None


def _within(limits: Limits, frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    seconds, samples = 0.0, 0
    for frame in frames:
        channels = frame.layout.nb_channels
        seconds += frame.samples / max(frame.rate, 1)
        samples += frame.samples * channels
        limits.check(rate=frame.rate, channels=channels, seconds=seconds, samples=samples)
        yield frame


def _frames(
    container: InputContainer, stream: av.AudioStream, big_endian: bool, limits: Limits
) -> Iterator[av.AudioFrame]:
    """Decode what is there: a cut-off end or a rare bad packet is passed over, as a player would."""
    codec = stream.codec_context
    if codec is None or codec.name not in _CODECS:
        raise AudioError("the file's sound is in a codec that is not supported; save it as WAV or FLAC")
    padded = codec.name == "pcm_f24le"
    if padded or (big_endian and codec.name.endswith("le")):
        # FFmpeg mistakes two kinds of WAV, without an error: it reads big-endian samples as little-endian,
        # and 24-bit integers in 4 bytes as floats.
        name = "pcm_s32le" if padded else codec.name.removesuffix("le") + "be"
        codec = cast(av.AudioCodecContext, av.CodecContext.create(name, "r"))
        codec.sample_rate, codec.layout = stream.rate, stream.layout
    damaged = count = 0
    for count, packet in enumerate(container.demux(stream)):
        if count > (limits.seconds + 1) * _MAX_PACKETS_A_SECOND:
            raise AudioError("the file is cut into too many pieces; save it as WAV or FLAC")
        if padded and packet.size:
            _align(np.frombuffer(memoryview(packet), "<i4", packet.size // 4))
        try:
            yield from codec.decode(packet)
        except av.FFmpegError:
            if codec.name.startswith("amr"):
                yield _pause(codec.sample_rate)
            else:
                damaged += 1
    if damaged > max(1, _MAX_DAMAGE * count):
        raise AudioError("the file is damaged; copy it again, or record it again")


def _align(words: NDArray[np.int32]) -> None:
    """ALSA leaves the highest of the four bytes spare, and everything else the lowest."""
    if (words & 0xFF).any() or (words.min() >= 0 and words.max() >> 16 == 0xFF):
        words <<= 8


def _pause(rate: int) -> av.AudioFrame:
    """Phones fill each 20 ms of a pause with a comfort-noise packet, which FFmpeg's AMR decoders reject."""
    frame = av.AudioFrame.from_ndarray(np.zeros((1, rate // 50), np.float32), "fltp", "mono")
    frame.rate = rate
    return frame


def _excerpt(
    container: InputContainer, frames: Iterator[av.AudioFrame], start: float, end: float
) -> Channels:
    origin = (container.start_time or 0) / av.time_base
    if start > _PREROLL_SECONDS:
        container.seek(round((origin + start - _PREROLL_SECONDS) * av.time_base))
    first = next(frames, None)
    begins = (first.time or 0) - origin if first else 0

    def until_the_end() -> Iterator[av.AudioFrame]:
        reached = begins
        for frame in chain([first] if first else [], frames):
            yield frame
            if (reached := reached + frame.samples / frame.rate) >= end:
                return

    channels = resample(until_the_end())
    stop = None if end == float("inf") else max(0, round((end - begins) * RATE))
    return channels[max(0, round((start - begins) * RATE)) : stop]
