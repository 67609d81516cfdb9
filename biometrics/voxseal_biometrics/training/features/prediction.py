"""Linear prediction by the autocorrelation method: its coefficients, its cepstra and what it leaves."""

import torch
from torch import Tensor, nn

from voxseal_biometrics.encoders.features import EMPHASIS, FRAME, HOP
from voxseal_biometrics.training.features.spectrum import Spectrum, lag_cosines
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.framing import cut, framer
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, constant, positions

MOST_POLES = 48
_WHITE_NOISE = 1e-6
"""Added as a share of the energy, so that a pure tone or a band-limited call still has one solution."""


def levinson(correlation: Tensor) -> tuple[Tensor, Tensor]:
    """From lags 0 to p, the weights on the last p samples that best predict the next, and the energy left."""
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
        within("order", order, 1, MOST_POLES)
        self.spectrum = Spectrum(framer(inputs, emphasis), spare=order)
        # The equations are ill-conditioned, and single precision would leave two or three digits.
        self.lags = constant(lag_cosines(len(self.spectrum.hertz), order + 1), torch.float64)

    def forward(self, signal: Tensor) -> tuple[Tensor, Tensor]:
        return levinson(self.spectrum(signal).double() @ self.lags)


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
        within("cepstra", cepstra, 2, 64)
        self.predictor = _Predictor(inputs, order, emphasis)
        self.width = cepstra

    def forward(self, signal: Tensor) -> Tensor:
        weights, error = self.predictor(signal)
        return all_pole_cepstra(weights, error, self.width)


class LpcResidual(FrontEnd):
    """The waveform with the vocal tract filtered out, which leaves the excitation. Any feature may follow it."""

    def __init__(self, inputs: int, *, order: int = 18) -> None:
        super().__init__(inputs)
        waveform(inputs)
        self.predictor = _Predictor(inputs, order, emphasis=0)
        self.order = order

    def forward(self, signal: Tensor) -> Tensor:
        # Each 10 ms is predicted by the frame that is centred on it.
        margin = (FRAME - HOP) // 2
        weights = self.predictor(nn.functional.pad(signal, (0, 0, margin, margin + HOP - 1)))[0].float()
        blocks = cut(nn.functional.pad(signal, (0, 0, self.order, HOP - 1)), self.order + HOP, HOP)
        left = blocks[..., self.order :]
        for lag in range(1, self.order + 1):
            left = left - weights[..., lag - 1 : lag] * blocks[..., self.order - lag : -lag]
        return left.flatten(1).index_select(1, positions(signal))[..., None]
