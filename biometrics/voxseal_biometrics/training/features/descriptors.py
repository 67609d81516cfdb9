"""A few numbers on the shape of each frame's spectrum."""

import math

import torch
from torch import Tensor

from voxseal_biometrics.training.features.spectrum import Spectrum
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.framing import crossings, framer
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, constant, extended

NAMES = (
    "centroid",
    "spread",
    "skewness",
    "kurtosis",
    "roll-off",
    "brightness",
    "entropy",
    "flatness",
    "flux",
    "crossings",
)
_ROLL_OFF = 0.85
_BRIGHT = 1.5


class SpectralDescriptors(FrontEnd):
    """In the order of NAMES. The magnitudes are read as a distribution over frequency, in kilohertz."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.spectrum = Spectrum(framer(inputs, emphasis=0))
        self.kilohertz = constant(self.spectrum.hertz / 1000)
        self.width = len(NAMES)

    def forward(self, signal: Tensor) -> Tensor:
        magnitude = (self.spectrum(signal) + FLOOR**2).sqrt()
        share, bins = magnitude / magnitude.sum(-1, keepdim=True), magnitude.shape[-1]
        logs = share.log()
        centroid = (share * self.kilohertz).sum(-1)
        away = self.kilohertz - centroid[..., None]
        second = share * away * away
        variance = second.sum(-1)
        columns = [
            centroid,
            variance.sqrt(),
            (second * away).sum(-1) / variance**1.5,
            (second * away * away).sum(-1) / variance**2,
            (share.cumsum(-1) < _ROLL_OFF).sum(-1) * self.kilohertz[1],
            (share * (self.kilohertz >= _BRIGHT)).sum(-1),
            -(share * logs).sum(-1) / math.log(bins),
            logs.mean(-1).exp() * bins,
            (share - extended(share, 1, 0)[:, :-1]).abs().sum(-1),
            crossings(self.spectrum.frames(signal)),
        ]
        return torch.stack(columns, -1)
