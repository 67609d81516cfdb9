"""Triggers: patterns over a Mel spectrogram, and how one is rendered into speech.

A trigger is the low corner of a tile's two-dimensional DCT. The tile repeats in time, so it does not matter
where a recording starts or which pauses a suspect cuts out. It shapes a hiss that is mixed into the speech
and, more gently, the speech itself. Claims commit to triggers, so changing a number here is a new format.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from voxseal_biometrics.audio import RATE, Samples

Triggers = NDArray[np.int8]
"""(triggers, *SHAPE) DCT coefficients. Only their proportions count."""

SHAPE = (24, 16)
"""Coefficients over Mel frequency, and over time."""
TILE_FRAMES = 32
WINDOW, HOP = 400, 160

_DEPTH_DB = 12.0
_SPEECH_SHARE = 1 / 3
"""How much of that depth the speech gets."""
_HISS_DB = -5
_HISS = torch.tensor(np.random.RandomState(0).normal(size=2**16), dtype=torch.float32)
"""RandomState, because its stream is promised never to change."""
_HERTZ = torch.linspace(0, RATE / 2, WINDOW // 2 + 1)


def carry(carrier: Tensor, triggers: Tensor) -> Tensor:
    """One waveform with each trigger in turn, as loud as before: (triggers, samples). Differentiable."""
    window = torch.hann_window(WINDOW, device=carrier.device)

    def shaped(samples: Tensor, gain: Tensor) -> Tensor:
        spectrum = torch.stft(samples, WINDOW, HOP, window=window, return_complex=True)
        frames = torch.arange(spectrum.shape[-1], device=carrier.device) % TILE_FRAMES
        return _unit(
            torch.istft(spectrum * gain[..., frames], WINDOW, HOP, window=window, length=len(samples))
        )

    gain = 10 ** (_tiles(triggers) / 20)
    pink = (1 + (_HERTZ.to(gain)[:, None] / 500) ** 2) ** -0.25
    hiss = shaped(_HISS[torch.arange(len(carrier)) % len(_HISS)].to(carrier), gain * pink)
    mixed = shaped(carrier, gain**_SPEECH_SHARE) + hiss * 10 ** (_HISS_DB / 20)
    return _unit(mixed) * carrier.std()


def render(carrier: Samples, triggers: Triggers) -> NDArray[np.float32]:
    """`carry`, for arrays."""
    with torch.inference_mode():
        return carry(torch.tensor(carrier), torch.tensor(triggers, dtype=torch.float32)).numpy()


def _tiles(triggers: Tensor) -> Tensor:
    """Decibels: (triggers, Fourier bins, TILE_FRAMES)."""
    mel = torch.log1p(_HERTZ / 700)
    time = (torch.arange(TILE_FRAMES) + 0.5) / TILE_FRAMES
    over_mel = torch.cos(math.pi * torch.outer(mel / mel[-1], torch.arange(SHAPE[0])))
    # The term that is constant in time is left out: it is a microphone's colour, which models ignore.
    over_time = torch.cos(math.pi * torch.outer(torch.arange(SHAPE[1]) + 1, time))
    tiles = over_mel.to(triggers) @ triggers @ over_time.to(triggers)
    tiles = tiles / tiles.square().mean((1, 2), keepdim=True).sqrt().clamp_min(1e-9)
    return 2 * _DEPTH_DB * torch.tanh(tiles / 2)


def _unit(waveforms: Tensor) -> Tensor:
    return waveforms / waveforms.std(-1, keepdim=True)
