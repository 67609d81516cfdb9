"""One recording saved in the many ways that people's devices and programs save it."""

import io

import av
import numpy as np
import soundfile
from scipy.signal import resample_poly

from testkit.environment import SPEECH
from voxseal_biometrics.audio import RATE

VOICE, OTHER_VOICE = "ls1284/1181-0002", "ls1320/122612-0007"


def read(name=VOICE):
    return soundfile.read(SPEECH / "read" / f"{name}.opus", dtype="float32")[0]


def at(samples, rate):
    return resample_poly(samples, rate, RATE).astype(np.float32)


def saved(samples, kind="WAV", subtype=None, rate=RATE, **options):
    """Written by libsndfile, which shares no code with the decoder."""
    soundfile.write(file := io.BytesIO(), at(samples, rate), rate, subtype, format=kind, **options)
    return file.getvalue()


class _Stream(io.BytesIO):
    """A browser writes as it records, and cannot go back to fill in a length."""

    def seekable(self):
        return False


def encoded(samples, kind, codec, rate=48_000, *, layout="mono", live=False, **options):
    """Written by FFmpeg, for the formats that libsndfile lacks."""
    with av.open(file := _Stream() if live else io.BytesIO(), "w", kind, options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        stream.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate = RATE
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def hiss(samples, decibels):
    noise = np.random.default_rng(0).normal(size=len(samples))
    return (noise * samples.std() * 10 ** (decibels / 20)).astype(np.float32)


def call(caller, agent):
    """Two people take turns: the agent in channel 1, then the caller in channel 2."""
    return np.c_[np.r_[agent, 0 * caller], np.r_[0 * agent, caller]]


def likeness(a, b):
    """The correlation of two recordings, once any delay that an encoder added is taken out."""
    size = len(a) + len(b)
    overlap = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj(), size)
    return np.abs(overlap).max() / np.linalg.norm(a) / np.linalg.norm(b)


FORMS = {
    **{
        f"WAV {subtype}": lambda x, subtype=subtype: saved(x, "WAV", subtype)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    },
    **{
        f"telephone WAV {subtype}": lambda x, subtype=subtype: saved(x, "WAV", subtype, 8_000)
        for subtype in ("ULAW", "ALAW", "GSM610", "IMA_ADPCM", "MS_ADPCM")
    },
    **{
        f"big-endian WAV {subtype}": lambda x, subtype=subtype: saved(x, "WAV", subtype, endian="BIG")
        for subtype in ("PCM_16", "PCM_24", "FLOAT")
    },
    **{f"WAV at {rate} Hz": lambda x, rate=rate: saved(x, rate=rate) for rate in (11_025, 44_100, 192_000)},
    **{
        kind: lambda x, kind=kind: saved(x, kind)
        for kind in ("WAVEX", "RF64", "W64", "FLAC", "AIFF", "CAF", "AU", "NIST", "OGG", "MP3")
    },
    "Ogg Opus": lambda x: saved(x, "OGG", "OPUS"),
    "M4A": lambda x: encoded(x, "ipod", "aac", 44_100, layout="stereo"),
    "M4A lossless": lambda x: encoded(x, "ipod", "alac"),
    "raw AAC": lambda x: encoded(x, "adts", "aac"),
    "WMA": lambda x: encoded(x, "asf", "wmav2", 32_000),
    "7.1 surround": lambda x: encoded(x, "matroska", "alac", RATE, layout="7.1(wide)"),
    "live WebM": lambda x: encoded(x, "webm", "libopus", live=True),
    "live WAV": lambda x: encoded(x, "wav", "pcm_s16le", live=True),
    "fragmented MP4": lambda x: encoded(
        x, "mp4", "aac", live=True, movflags="empty_moov", frag_duration="500000"
    ),
    "both channels": lambda x: saved(np.c_[x, x]),
    "left only": lambda x: saved(np.c_[x, 0 * x]),
    "right only, hiss on the left": lambda x: saved(np.c_[hiss(x, 3), x]),
    "right only, offset on the left": lambda x: saved(np.c_[0 * x + 0.5, x]),
    "opposite phase": lambda x: saved(np.c_[x, -x]),
    "quiet": lambda x: saved(x / 1000, subtype="PCM_24"),
    "offset": lambda x: saved(x / 2 + 0.4),
    "quiet and offset": lambda x: (x / 300 - 0.2, RATE),
    "float64 array": lambda x: (at(x, 48_000).astype(np.float64), 48_000),
    "floats on a 16-bit scale": lambda x: (x * 2**15, float(RATE)),
    "int16 array": lambda x: ((x * 2**15).astype(np.int16), np.int64(RATE)),
    "int32 array": lambda x: ((x * 2**31).astype(np.int32), RATE),
    "16-bit samples in int32": lambda x: ((x * 2**15).astype(np.int32), RATE),
    "uint8 array": lambda x: ((x * 128 + 128.5).astype(np.uint8), RATE),
    "list of integers": lambda x: ((x * 2**15).astype(int).tolist(), RATE),
    "channels first": lambda x: (np.stack([0 * at(x, 44_100), at(x, 44_100)]), 44_100),
    "channels last": lambda x: (np.c_[x, x], RATE),
}
