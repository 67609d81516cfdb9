"""Linear prediction by the autocorrelation method: LPC, LPCC, the residual, PLP and RASTA-PLP."""

import numpy as np
import torch
from scipy.signal import lfilter, unit_impulse
from torch import Tensor, nn

from voxseal_biometrics.features import EMPHASIS, FRAME, HOP
from voxseal_biometrics.training.components import FrontEnd, check_range, require_waveform
from voxseal_biometrics.training.features.spectrum import (
    BandEnergies,
    PowerSpectrum,
    autocorrelation_matrix,
    bark_centres,
    critical_band_bank,
)
from voxseal_biometrics.training.preprocessing.framing import default_framing, split_frames
from voxseal_biometrics.training.preprocessing.ops import (
    FLOOR,
    Array,
    constant,
    fir_filter,
    floored_log,
    time_indices,
)

_MAX_ORDER = 48
_WHITE_NOISE = 1e-6
"""Added as a share of the energy, so that a pure tone or a band-limited call still has one solution."""


def levinson_durbin(correlation: Tensor) -> tuple[Tensor, Tensor]:
    """From the autocorrelation at lags 0 to p, the p prediction coefficients and the residual energy."""
    error = correlation[..., :1] * (1 + _WHITE_NOISE) + FLOOR**2
    order = correlation.shape[-1] - 1
    # With lags first, each step works on long rows, which is several times faster.
    lags, error = correlation.movedim(-1, 0).contiguous(), error.movedim(-1, 0)
    weights = reflection = lags[1:2] / error
    for known in range(1, order):
        error = error * (1 - reflection * reflection)
        backwards = weights.flip(0)
        reflection = (lags[known + 1] - (backwards * lags[1 : known + 1]).sum(0)) / error
        weights = torch.cat([weights - reflection * backwards, reflection])
    return weights.movedim(0, -1), (error * (1 - reflection * reflection)).movedim(0, -1)


def all_pole_cepstra(weights: Tensor, error: Tensor, count: int) -> Tensor:
    """The cepstrum of the model's log power spectrum, by Atal's recursion."""
    past = nn.functional.pad(weights, (0, count)).movedim(-1, 0).contiguous()
    # These are n times cepstrum n, newest first, which makes the recursion a plain convolution.
    scaled = past[:1]
    for n in range(2, count):
        scaled = torch.cat([n * past[n - 1 : n] + (scaled * past[: n - 1]).sum(0), scaled])
    ranks = torch.arange(1, count, device=weights.device)
    return torch.cat([error.float().log(), (scaled.flip(0).movedim(0, -1) / ranks).float()], -1)


class _Predictor(nn.Module):
    def __init__(self, inputs: int, order: int, emphasis: float) -> None:
        super().__init__()
        check_range("order", order, 1, _MAX_ORDER)
        self.spectrum = PowerSpectrum(default_framing(inputs, emphasis), padding=order)
        # The equations are ill-conditioned, and single precision would leave two or three digits.
        self.lags = constant(autocorrelation_matrix(len(self.spectrum.hertz), order + 1), torch.float64)

    def forward(self, signal: Tensor) -> tuple[Tensor, Tensor]:
        return levinson_durbin(self.spectrum(signal).double() @ self.lags)


class Lpc(FrontEnd):
    def __init__(self, inputs: int, *, order: int = 18, emphasis: float = EMPHASIS) -> None:
        super().__init__(inputs)
        self.predictor = _Predictor(inputs, order, emphasis)
        self.width = order

    def forward(self, signal: Tensor) -> Tensor:
        weights: Tensor = self.predictor(signal)[0]
        return weights.float()


class Lpcc(FrontEnd):
    def __init__(
        self, inputs: int, *, cepstra: int = 20, order: int = 18, emphasis: float = EMPHASIS
    ) -> None:
        super().__init__(inputs)
        check_range("cepstra", cepstra, 2, 64)
        self.predictor = _Predictor(inputs, order, emphasis)
        self.width = cepstra

    def forward(self, signal: Tensor) -> Tensor:
        weights, error = self.predictor(signal)
        return all_pole_cepstra(weights, error, self.width)


class LpcResidual(FrontEnd):
    """The waveform with the vocal tract filtered out, which leaves the excitation. Any feature may follow it."""

    def __init__(self, inputs: int, *, order: int = 18) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        self.predictor = _Predictor(inputs, order, emphasis=0)
        self.order = order

    def forward(self, signal: Tensor) -> Tensor:
        # Each 10 ms is predicted by the frame that is centred on it.
        margin = (FRAME - HOP) // 2
        weights = self.predictor(nn.functional.pad(signal, (0, 0, margin, margin + HOP - 1)))[0].float()
        blocks = split_frames(nn.functional.pad(signal, (0, 0, self.order, HOP - 1)), self.order + HOP, HOP)
        residual = blocks[..., self.order :]
        for lag in range(1, self.order + 1):
            residual = residual - weights[..., lag - 1 : lag] * blocks[..., self.order - lag : -lag]
        return residual.flatten(1).index_select(1, time_indices(signal))[..., None]


def equal_loudness(hertz: Array) -> Array:
    """The ear's sensitivity near 40 dB, with the term for its fall above 5 kHz."""
    w2 = (2 * np.pi * hertz) ** 2
    return (w2 + 56.8e6) * w2**2 / ((w2 + 6.3e6) ** 2 * (w2 + 0.38e9) * (1 + w2**3 / 9.58e26))


class Plp(FrontEnd):
    """Hermansky's PLP: `order` + 1 cepstra of an all-pole model of the loudness in each critical band."""

    def __init__(self, inputs: int, *, order: int = 14, bands: int = 21) -> None:
        super().__init__(inputs)
        check_range("bands", bands, 4, 64)
        check_range("order", order, 1, min(bands - 2, _MAX_ORDER))
        self.bands = BandEnergies(inputs, critical_band_bank, bands, emphasis=0)
        self.sensitivity = constant(equal_loudness(600 * np.sinh(bark_centres(bands)[1:-1] / 6)))
        # The outer bands reach past the spectrum's ends, so each takes its neighbour's value.
        widened = np.pad(np.eye(bands - 2), ((0, 0), (1, 1)), "edge")
        self.lags = constant(widened @ autocorrelation_matrix(bands, order + 1), torch.float64)
        self.width = order + 1

    def filter_energies(self, energy: Tensor) -> Tensor:
        return energy.clamp_min(FLOOR)

    def forward(self, signal: Tensor) -> Tensor:
        loudness = (self.filter_energies(self.bands(signal)[..., 1:-1]) * self.sensitivity).pow(0.33)
        weights, error = levinson_durbin(loudness.double() @ self.lags)
        return all_pole_cepstra(weights, error, self.width)


class RastaPlp(Plp):
    """Hermansky and Morgan's RASTA: a band-pass filter on each band's log energy removes a steady channel."""

    def __init__(self, inputs: int, *, order: int = 14, bands: int = 21, pole: float = 0.94) -> None:
        super().__init__(inputs, order=order, bands=bands)
        check_range("pole", pole, 0.5, 0.98)
        # A recursion does not export. Its impulse response does, and is cut where single precision ends.
        impulse = unit_impulse(5 + int(np.log(FLOOR) / np.log(pole)))
        self.taps = constant(lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -pole], impulse)[::-1])

    def filter_energies(self, energy: Tensor) -> Tensor:
        return fir_filter(floored_log(energy), self.taps, ahead=0).exp()
