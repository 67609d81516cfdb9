"""Recognise a recording that was used before, without keeping anything that can be played or identified.

A fingerprint has one byte for each 16 ms. Each bit is the sign of one fixed, random projection of how the fine
spectrum changed at that moment. That detail survives a codec, and nobody can say it twice. What stays
constant in a voice cancels in the change.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from voxseal_biometrics.audio import RATE, Samples
from voxseal_errors import InputError

VERSION = b"\x01"
MAX_FRAMES = 750
"""12 s. Of a longer recording, the stretch with the most sound is kept."""

_HOP, _WINDOW, _LAG = 256, 1536, 4
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_BAND = slice(330 * _WINDOW // RATE, 2500 * _WINDOW // RATE)
"""What a telephone keeps."""
_RANDOM = np.frombuffer(
    hashlib.shake_128(b"voxseal replay 1").digest(8 * (_BAND.stop - _BAND.start)), np.uint8
)
_WEIGHTS = _RANDOM.reshape(-1, 8).astype(np.float32)
_PROJECTIONS = _WEIGHTS - np.roll(_WEIGHTS, 4, axis=0)
"""Each weight has its opposite 42 Hz away, so loudness and the broad shape that makes a vowel cancel."""
_QUIET = 0
"""The byte of a frame too far below the loudest for its bits to survive a codec."""
_DEPTH = 10 ** (-16 / 20)

_QUERIES, _QUERY_FRAMES, _CANDIDATES = 4, 24, 3
_BLOCK_FRAMES, _BLOCK_ERRORS = 12, 0.25
_MIN_FRAMES, _MIN_OVERLAP, _MIN_AGREEMENT = 24, 0.7, 0.85

Frames = NDArray[np.uint8]


def fingerprint(samples: Samples) -> bytes:
    """A version byte, then about 60 bytes for each second from the first sound to the last."""
    padded = np.pad(_busiest(samples), _WINDOW + _LAG * _HOP)
    frames = sliding_window_view(padded, _WINDOW)[::_HOP] * _TAPER
    spectrum = np.abs(fft.rfft(frames, overwrite_x=True)[:, _BAND])
    projected = spectrum @ _PROJECTIONS
    codes = np.packbits(projected[_LAG:] > projected[:-_LAG], axis=1)[:, 0].clip(1)
    level = np.linalg.norm(spectrum, axis=1)
    codes[np.maximum(level[_LAG:], level[:-_LAG]) <= _floor(level)] = _QUIET
    return VERSION + codes.tobytes().strip(bytes([_QUIET]))[:MAX_FRAMES]


def is_replay(fingerprint: bytes, earlier: Sequence[bytes]) -> bool:
    """Whether the recording is one of the earlier ones, perhaps re-encoded, padded or trimmed."""
    if any(each[:1] != VERSION for each in (fingerprint, *earlier)):
        raise InputError(
            "a replay fingerprint is damaged or from another version of Voxseal; upgrade Voxseal"
        )
    if fingerprint in earlier:
        return True
    new = np.frombuffer(fingerprint, np.uint8, offset=1)
    if not earlier or np.count_nonzero(new) < _MIN_FRAMES:
        return False
    starts = np.cumsum([0, *map(len, earlier)])
    for position, query in _candidates(new, b"".join(earlier)):
        number = int(np.searchsorted(starts[:-1], position + _QUERY_FRAMES // 2, side="right")) - 1
        old = np.frombuffer(earlier[number], np.uint8, offset=1)
        if _agreement(new, old, position - int(starts[number]) - 1 - query) >= _MIN_AGREEMENT:
            return True
    return False


def _floor(level: NDArray[np.float32]) -> float:
    """Measured from the loudest half second, so that a click or a beep cannot drown the speech."""
    return float(np.sort(level)[-32:][0]) * _DEPTH


def _busiest(samples: Samples) -> Samples:
    if len(samples) <= MAX_FRAMES * _HOP:
        return samples
    level = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP).std(axis=1)
    so_far = np.cumsum(np.append(0, level > _floor(level)))
    start = int((so_far[MAX_FRAMES:] - so_far[:-MAX_FRAMES]).argmax()) * _HOP
    return samples[start : start + MAX_FRAMES * _HOP]


def _candidates(new: Frames, history: bytes) -> list[tuple[int, int]]:
    """Slide a few busy stretches of `new` along all of `history`: where each fits best, and where it began."""
    history += bytes(_QUERY_FRAMES)
    count = len(history) - _QUERY_FRAMES
    # Eight frames starting at every byte, so that one XOR compares all eight.
    octets = np.ndarray(len(history) - 7, np.uint64, history, strides=1).copy()
    busy = sliding_window_view(new != _QUIET, _QUERY_FRAMES).sum(axis=1)
    candidates = []
    for part in filter(len, np.array_split(np.arange(len(busy)), _QUERIES)):
        query = int(part[busy[part].argmax()])
        errors = np.zeros(count, np.uint8)
        for step, word in enumerate(np.frombuffer(new[query : query + _QUERY_FRAMES].tobytes(), np.uint64)):
            errors += np.bitwise_count(octets[8 * step : 8 * step + count] ^ word)
        for _ in range(_CANDIDATES):
            candidates.append((position := int(errors.argmin()), query))
            errors[position] = 255
    return candidates


def _agreement(new: Frames, old: Frames, shift: int) -> float:
    """The share of the sound that matches when `new` begins `shift` frames into `old`."""
    least = min(np.count_nonzero(new), np.count_nonzero(old))
    new, old = new[max(-shift, 0) :], old[max(shift, 0) :]
    new, old = new[: len(old)], old[: len(new)]
    errors = np.bitwise_count(new ^ old)[(new != _QUIET) & (old != _QUIET)]
    if len(errors) < max(_MIN_FRAMES, least * _MIN_OVERLAP):
        return 0.0
    # Judging each fifth of a second by itself tells a poor copy of the whole from a perfect copy of a part.
    return float((sliding_window_view(errors, _BLOCK_FRAMES).mean(axis=1) <= 8 * _BLOCK_ERRORS).mean())
