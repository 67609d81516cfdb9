"""Filter-bank features: band energies, compressed, and for cepstra decorrelated by a cosine transform."""

from torch import Tensor

from voxseal_biometrics.encoders.features import EMPHASIS
from voxseal_biometrics.training.features import banks
from voxseal_biometrics.training.features.spectrum import Bands, Bank, cosines
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, floored_log


class _Compressed(FrontEnd):
    bank: Bank

    def __init__(self, inputs: int, *, bands: int = 40, emphasis: float = EMPHASIS) -> None:
        super().__init__(inputs)
        self.bands = Bands(inputs, self.bank, bands, emphasis)
        self.width = bands

    def compress(self, energy: Tensor) -> Tensor:
        return floored_log(energy)

    def forward(self, signal: Tensor) -> Tensor:
        return self.compress(self.bands(signal))


class Cepstra(_Compressed):
    """The first coefficient is the level, and none is liftered."""

    def __init__(
        self, inputs: int, *, cepstra: int = 20, bands: int = 40, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs, bands=bands, emphasis=emphasis)
        self.cosines = cosines(bands, cepstra)
        self.width = cepstra

    def forward(self, signal: Tensor) -> Tensor:
        return super().forward(signal) @ self.cosines


class LogMel(_Compressed):
    """Kaldi's log filter banks, without dither."""

    bank = staticmethod(banks.mel)


class Cochleagram(_Compressed):
    """The cube root of each gammatone filter's amplitude."""

    bank = staticmethod(banks.gammatone)

    def compress(self, energy: Tensor) -> Tensor:
        return energy.clamp_min(FLOOR**2).pow(1 / 6)


class Mfcc(Cepstra):
    bank = staticmethod(banks.mel)


class Lfcc(Cepstra):
    bank = staticmethod(banks.linear)


class InvertedMfcc(Cepstra):
    bank = staticmethod(banks.inverted_mel)


class Bfcc(Cepstra):
    bank = staticmethod(banks.bark)


class Gfcc(Cepstra, Cochleagram):
    """The cosine transform of the cochleagram."""
