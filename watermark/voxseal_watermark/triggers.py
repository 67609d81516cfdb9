"""Triggers: patterns over a Mel spectrogram, and how one is mixed into a carrier.

A trigger is the low corner of a tile's two-dimensional DCT. The tile repeats in time, so it does not matter
where a recording starts or which pauses a suspect cuts out. It shapes noise that is added to the speech and,
more gently, the speech itself. Claims commit to triggers, so changing a number here is a new format.

The same code runs on NumPy arrays, to query a suspect, and on torch tensors, to optimise triggers. `xp` is the
library, and whatever depends on the triggers uses only operations that the two have in common.
"""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from voxseal_biometrics.audio import RATE, Samples

Triggers = NDArray[np.int8]
"""(triggers, *SHAPE) DCT coefficients. Only their proportions count."""
Array = Any
"""A NumPy array or a torch tensor."""

SHAPE = (24, 16)
"""Coefficients over Mel frequency, and over time."""
TILE_FRAMES = 32
FRAME, HOP = 400, 160

_DEPTH_DB = 12.0
_SPEECH_SHARE = 1 / 3
"""How much of that depth the speech gets."""
_NOISE_DB = -5
_NOISE = np.random.RandomState(0).normal(size=2**16).astype(np.float32)
"""From RandomState, because NumPy promises never to change its stream."""
_HERTZ = np.fft.rfftfreq(FRAME, 1 / RATE)
_PINK = (1 + (_HERTZ / 500) ** 2) ** -0.25
_WINDOW = np.hanning(FRAME + 1)[:-1]


def apply_triggers(carrier: Samples, triggers: Array, xp: ModuleType = np) -> Array:
    """The carrier with each trigger in turn, as loud as before: (triggers, samples) in float32.

    With torch as `xp`, `triggers` is a float32 tensor, and the result is differentiable with respect to it.
    """
    gains = 10 ** (_tiles(triggers, xp) / 20)
    speech = _filter(carrier, gains**_SPEECH_SHARE, xp)
    noise = _filter(np.resize(_NOISE, len(carrier)), gains * _constant(_PINK, gains, xp), xp)
    return _unit_variance(speech + noise * 10 ** (_NOISE_DB / 20), xp) * float(carrier.std())


def _tiles(triggers: Array, xp: ModuleType) -> Array:
    """Gains in decibels: (triggers, TILE_FRAMES, Fourier bins)."""
    mel = np.log1p(_HERTZ / 700)
    time = (np.arange(TILE_FRAMES) + 0.5) / TILE_FRAMES
    over_mel = np.cos(np.pi * np.outer(np.arange(SHAPE[0]), mel / mel[-1]))
    # The term that is constant in time is left out: it is a channel's response, which models ignore.
    over_time = np.cos(np.pi * np.outer(time, np.arange(SHAPE[1]) + 1))
    tiles = _constant(over_time, triggers, xp) @ triggers.mT @ _constant(over_mel, triggers, xp)
    rms = xp.sqrt(xp.mean(tiles**2, axis=(1, 2), keepdims=True))
    return 2 * _DEPTH_DB * xp.tanh(tiles / xp.clip(rms, 1e-9, None) / 2)


def _filter(samples: Samples, gains: Array, xp: ModuleType) -> Array:
    """Multiply a centred STFT by each repeating tile of gains, and invert it. Each row has unit variance."""
    frames = sliding_window_view(np.pad(samples, FRAME // 2, "reflect"), FRAME)[::HOP]
    spectrum = xp.asarray(np.fft.rfft(frames * _WINDOW).astype(np.complex64), device=gains.device)
    repeated = xp.tile(gains, (1, len(frames) // TILE_FRAMES + 1, 1))[:, : len(frames)]
    filtered = xp.fft.irfft(spectrum * repeated) * _constant(_WINDOW, gains, xp)
    kept = slice(FRAME // 2, FRAME // 2 + len(samples))
    envelope = _overlap_add(np.broadcast_to(_WINDOW**2, frames.shape), np)[kept]
    return _unit_variance(_overlap_add(filtered, xp)[:, kept] / _constant(envelope, gains, xp), xp)


def _overlap_add(frames: Array, xp: ModuleType) -> Array:
    """From (..., frames, FRAME) to (..., samples)."""
    *batch, count, _ = frames.shape
    hops = xp.zeros((*batch, count + FRAME // HOP, HOP), dtype=frames.dtype, device=frames.device)
    for delay, start in enumerate(range(0, FRAME, HOP)):
        part = frames[..., start : start + HOP]
        hops[..., delay : delay + count, : part.shape[-1]] += part
    return hops.reshape(*batch, -1)


def _constant(values: NDArray[np.floating], beside: Array, xp: ModuleType) -> Array:
    return xp.asarray(values, dtype=xp.float32, device=beside.device)


def _unit_variance(waveforms: Array, xp: ModuleType) -> Array:
    return waveforms / xp.std(waveforms, axis=-1, correction=0, keepdims=True)
