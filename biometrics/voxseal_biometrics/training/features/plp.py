"""Hermansky's perceptual linear prediction, and its RASTA form by Hermansky and Morgan."""

import numpy as np
import torch
from scipy.signal import lfilter, unit_impulse
from torch import Tensor

from voxseal_biometrics.training.features.banks import bark_centres, critical_bands
from voxseal_biometrics.training.features.prediction import MOST_POLES, all_pole_cepstra, levinson
from voxseal_biometrics.training.features.spectrum import Bands, lag_cosines
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.preprocessing.recursion import Array
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, constant, filtered, floored_log


def equal_loudness(hertz: Array) -> Array:
    """The ear's sensitivity near 40 dB, with the term for its fall above 5 kHz."""
    w2 = (2 * np.pi * hertz) ** 2
    return (w2 + 56.8e6) * w2**2 / ((w2 + 6.3e6) ** 2 * (w2 + 0.38e9) * (1 + w2**3 / 9.58e26))


class Plp(FrontEnd):
    """The cepstra of an all-pole model of the loudness in each critical band. There are `order` + 1."""

    def __init__(self, inputs: int, *, order: int = 14, bands: int = 21) -> None:
        super().__init__(inputs)
        within("bands", bands, 4, 64)
        within("order", order, 1, min(bands - 2, MOST_POLES))
        self.bands = Bands(inputs, critical_bands, bands, emphasis=0)
        self.sensitivity = constant(equal_loudness(600 * np.sinh(bark_centres(bands)[1:-1] / 6)))
        # The outer bands reach past the spectrum's ends, so each takes its neighbour's value.
        widened = np.pad(np.eye(bands - 2), ((0, 0), (1, 1)), "edge")
        self.lags = constant(widened @ lag_cosines(bands, order + 1), torch.float64)
        self.width = order + 1

    def adapted(self, energy: Tensor) -> Tensor:
        return energy.clamp_min(FLOOR)

    def forward(self, signal: Tensor) -> Tensor:
        loudness = (self.adapted(self.bands(signal)[..., 1:-1]) * self.sensitivity).pow(0.33)
        weights, error = levinson(loudness.double() @ self.lags)
        return all_pole_cepstra(weights, error, self.width)


class RastaPlp(Plp):
    """Each band's log energy first passes a band-pass filter in time, which takes out a steady channel."""

    def __init__(self, inputs: int, *, order: int = 14, bands: int = 21, pole: float = 0.94) -> None:
        super().__init__(inputs, order=order, bands=bands)
        within("pole", pole, 0.5, 0.98)
        # A recursion does not export. Its impulse response does, and is cut where single precision ends.
        impulse = unit_impulse(5 + int(np.log(FLOOR) / np.log(pole)))
        self.taps = constant(lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -pole], impulse)[::-1])

    def adapted(self, energy: Tensor) -> Tensor:
        return filtered(floored_log(energy), self.taps, ahead=0).exp()
