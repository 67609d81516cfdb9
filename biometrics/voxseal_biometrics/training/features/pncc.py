"""Kim and Stern's power-normalised cepstral coefficients, with their constants."""

from functools import partial

import numpy as np
from scipy.ndimage import convolve1d
from scipy.signal import lfilter
from torch import Tensor

from voxseal_biometrics.encoders.features import EMPHASIS
from voxseal_biometrics.training.features.banks import gammatone
from voxseal_biometrics.training.features.spectrum import Bands, cosines
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.recursion import Array, compiled, each_clip
from voxseal_biometrics.training.preprocessing.tensors import FLOOR

_RISE, _FALL = 0.999, 0.5
_MASK_DECAY, _MASKED = 0.85, 0.2
_EXCITED = 2
_MEAN_MEMORY = 0.999


class Pncc(FrontEnd):
    unservable = "tracks the noise by a non-linear recursion, which is not exported"

    def __init__(
        self, inputs: int, *, cepstra: int = 20, bands: int = 40, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs)
        self.bands = Bands(inputs, partial(gammatone, lowest=200), bands, emphasis)
        self.cosines = cosines(bands, cepstra)
        self.width = cepstra

    def forward(self, signal: Tensor) -> Tensor:
        return each_clip(_normalised, self.bands(signal)).pow(1 / 15) @ self.cosines


def _normalised(power: Array) -> Array:
    power = np.maximum(power, FLOOR**2)
    medium = _local_mean(power, 2)
    kept = np.empty_like(medium)
    compiled(_suppress)(medium, kept)
    cleaned = power * _local_mean((kept / medium).T, 4).T
    # The running mean takes 10 s to settle, longer than most clips, so it starts from the clip's own.
    level = cleaned.mean(1)
    running = lfilter([1 - _MEAN_MEMORY], [1, -_MEAN_MEMORY], level, zi=[_MEAN_MEMORY * level.mean()])[0]
    return np.asarray(cleaned / running[:, None])


def _local_mean(values: Array, span: int) -> Array:
    """Along the first axis, over those of the neighbours that exist."""
    box = np.ones(2 * span + 1)
    sums = convolve1d(values, box, axis=0, mode="constant")
    return np.asarray(sums / convolve1d(np.ones(len(values)), box, mode="constant")[:, None])


def _suppress(power: Array, kept: Array) -> None:
    """Takes the lower envelope out of each band, masks what follows a peak, and keeps a floor."""
    for band in range(power.shape[1]):
        noise = 0.9 * power[0, band]
        floor = peak = 0.1 * power[0, band]
        for now in range(len(power)):
            heard = power[now, band]
            noise += (1 - (_RISE if heard >= noise else _FALL)) * (heard - noise)
            above = heard - noise if heard > noise else 0.0
            floor += (1 - (_RISE if above >= floor else _FALL)) * (above - floor)
            if above >= _MASK_DECAY * peak:
                unmasked = peak = above
            else:
                unmasked, peak = _MASKED * peak, _MASK_DECAY * peak
            kept[now, band] = unmasked if heard >= _EXCITED * noise and unmasked > floor else floor
