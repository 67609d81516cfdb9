"""The log energy in each sub-band of a frame's wavelet transform, from the lowest band to the highest.

The transform is linear, so PyWavelets applies it once to the identity, and a frame then needs one product.
"""

from abc import abstractmethod

import numpy as np
import pywt
from scipy.linalg import block_diag
from torch import Tensor

from voxseal_biometrics.encoders.features import EMPHASIS
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.preprocessing.framing import framer
from voxseal_biometrics.training.preprocessing.recursion import Array
from voxseal_biometrics.training.preprocessing.tensors import constant, floored_log
from voxseal_biometrics.training.preprocessing.wavelet_denoising import named_wavelet


class _SubBands(FrontEnd):
    def __init__(
        self, inputs: int, *, wavelet: str = "db8", levels: int = 6, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs)
        within("levels", levels, 1, 7)
        self.frames, filters = framer(inputs, emphasis), named_wavelet(wavelet)
        length = self.frames.width
        # Padded so that every level halves it exactly, which keeps the transform orthogonal.
        bands = [np.eye(length, length + -length % 2**levels)]
        for _ in range(levels):
            bands = self.divided(bands, filters)
        self.basis = constant(np.hstack(bands))
        self.sums = constant(block_diag(*(np.ones((band.shape[1], 1)) for band in bands)))
        self.width = len(bands)

    @abstractmethod
    def divided(self, bands: list[Array], wavelet: pywt.Wavelet) -> list[Array]: ...

    def forward(self, signal: Tensor) -> Tensor:
        return floored_log((self.frames(signal) @ self.basis).square() @ self.sums)


class Dwt(_SubBands):
    """Octaves: only the lowest band is divided again."""

    def divided(self, bands: list[Array], wavelet: pywt.Wavelet) -> list[Array]:
        return [*pywt.dwt(bands[0], wavelet, "periodization"), *bands[1:]]


class WaveletPackets(_SubBands):
    """Bands of equal width: every band is divided again."""

    def divided(self, bands: list[Array], wavelet: pywt.Wavelet) -> list[Array]:
        # Halving the rate mirrors every second band, whose halves then come out swapped.
        return [
            half
            for i, band in enumerate(bands)
            for half in pywt.dwt(band, wavelet, "periodization")[:: (-1) ** i]
        ]
