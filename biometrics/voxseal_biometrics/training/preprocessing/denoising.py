"""Noise reduction: spectral subtraction, wavelet shrinkage, smoothing filters and an adaptive RLS filter."""

import numpy as np
import pywt
import torch
from scipy.signal import savgol_coeffs, windows
from scipy.special import ndtri
from torch import Tensor, nn

from voxseal_biometrics.training.components import FrontEnd, check_odd, check_range, require_waveform
from voxseal_biometrics.training.preprocessing.framing import split_frames
from voxseal_biometrics.training.preprocessing.ops import (
    FLOOR,
    Array,
    constant,
    fir_filter,
    jit,
    map_clips,
    pad_edges,
    quietest_weights,
    time_indices,
)
from voxseal_errors import InputError

_STFT_HOP = 256

_MEDIAN_MAGNITUDE = float(ndtri(0.75))
"""Of Gaussian noise with unit variance."""
RLS_RIDGE = 0.01
"""The first weight of the penalty on the filter, for a clip of unit power."""
_RLS_MAX_TRACE = 1e5


class SpectralSubtraction(FrontEnd):
    """Subtracts steady noise, with Berouti's over-subtraction and floor.

    The noise is the mean spectrum of the quietest tenth of the clip. `floor` is a share of its power.
    """

    def __init__(self, inputs: int, *, strength: float = 2, floor: float = 0.05) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("strength", strength, 0, 10)
        check_range("floor", floor, 0, 1)
        self.strength, self.floor = strength, floor
        # Applied before and after the transform, the halves of this window overlap to exactly one.
        self.window = constant(np.sqrt(windows.hann(2 * _STFT_HOP, sym=False)))

    def forward(self, signal: Tensor) -> Tensor:
        padded = nn.functional.pad(signal, (0, 0, _STFT_HOP, 2 * _STFT_HOP))
        spectrum = torch.view_as_real(
            torch.fft.rfft(split_frames(padded, 2 * _STFT_HOP, _STFT_HOP) * self.window)
        )
        power = spectrum[..., 0].square() + spectrum[..., 1].square()
        noise = self._noise(power)
        cleaned = torch.maximum(power - self.strength * noise, torch.minimum(self.floor * noise, power))
        gain = ((cleaned + FLOOR**2) / (power + FLOOR**2)).sqrt()
        frames = (
            torch.fft.irfft(torch.view_as_complex(spectrum * gain[..., None]), 2 * _STFT_HOP) * self.window
        )
        overlap_added = (frames[:, 1:, :_STFT_HOP] + frames[:, :-1, _STFT_HOP:]).flatten(1)
        return torch.index_select(overlap_added, 1, time_indices(signal))[..., None]

    @staticmethod
    def _noise(power: Tensor) -> Tensor:
        levels, time = power.sum(-1), time_indices(power)
        # The outer frames are partly padding, and would pass for the quietest.
        levels = torch.where((time == 0) | (time >= time[-1] - 1), torch.inf, levels)
        return quietest_weights(levels, 0.1)[:, None] @ power


def named_wavelet(name: str) -> pywt.Wavelet:
    if name not in pywt.wavelist(kind="discrete"):
        raise InputError(
            f"there is no wavelet called {name!r}; choose one of PyWavelets', such as db4 or sym8"
        )
    return pywt.Wavelet(name)


class WaveletDenoising(FrontEnd):
    """Donoho and Johnstone's soft thresholding, at `strength` times the universal threshold.

    The noise is taken as white, and measured in the finest details.
    """

    def __init__(self, inputs: int, *, wavelet: str = "sym8", levels: int = 4, strength: float = 1) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("levels", levels, 1, 8)
        check_range("strength", strength, 0, 10)
        filters = named_wavelet(wavelet)
        self.levels, self.strength, self.taps = levels, strength, filters.dec_len
        self.analysis = constant(np.transpose([filters.dec_lo, filters.dec_hi])[::-1])
        # One column makes the even samples and the other the odd ones, so no zeros need be put between.
        phases = np.reshape([filters.rec_lo, filters.rec_hi], (2, -1, 2))
        self.synthesis = constant(phases[:, ::-1].reshape(-1, 2))

    def forward(self, signal: Tensor) -> Tensor:
        approximation, steps = signal, []
        for _ in range(self.levels):
            padded = nn.functional.pad(approximation, (0, 0, self.taps - 2, self.taps - 1))
            halves = padded[..., 0].unfold(1, self.taps, 2) @ self.analysis
            steps.append((time_indices(approximation), halves[..., 1:]))
            approximation = halves[..., :1]
        samples = time_indices(signal)[-1].to(signal.dtype) + 1
        threshold = self.strength * _noise_std(steps[0][1]) * (2 * samples.log()).sqrt()
        for kept, detail in reversed(steps):
            halves = torch.cat([approximation, detail.sign() * (detail.abs() - threshold).relu()], 2)
            pairs = halves.unfold(1, self.taps // 2, 1).flatten(2) @ self.synthesis
            approximation = pairs.flatten(1).index_select(1, kept)[..., None]
        return approximation


def _noise_std(detail: Tensor) -> Tensor:
    """Estimated from the median magnitude, which the few large coefficients of speech do not move."""
    return detail.abs().sort(1).values.index_select(1, time_indices(detail)[-1:] // 2) / _MEDIAN_MAGNITUDE


class MedianFilter(FrontEnd):
    """A median over time, of a waveform or of each feature. It removes clicks and keeps edges."""

    def __init__(self, inputs: int, *, size: int = 3) -> None:
        super().__init__(inputs)
        check_odd("size", size, 15)
        self.size = size

    def forward(self, signal: Tensor) -> Tensor:
        half = self.size // 2
        padded = pad_edges(signal, half, half)
        values = [padded.narrow(1, shift, signal.shape[1]) for shift in range(self.size)]
        # ONNX has no median, so a bubble sort of whole tracks runs until the middle one is in place.
        for unsorted in range(self.size, half, -1):
            for i in range(1, unsorted):
                pair = values[i - 1], values[i]
                values[i - 1], values[i] = torch.minimum(*pair), torch.maximum(*pair)
        return values[half]


class SavitzkyGolay(FrontEnd):
    """Each value becomes that of the polynomial that best fits its neighbours."""

    def __init__(self, inputs: int, *, size: int = 7, degree: int = 4) -> None:
        super().__init__(inputs)
        check_odd("size", size, 101)
        check_range("degree", degree, 0, min(size - 1, 6))
        self.taps = constant(savgol_coeffs(size, degree, use="dot"))

    def forward(self, signal: Tensor) -> Tensor:
        return fir_filter(signal, self.taps, self.taps.shape[0] // 2)


class RlsFilter(FrontEnd):
    """An adaptive line enhancer, fitted by recursive least squares.

    One microphone gives no noise reference, so the reference is the clip's own past. The output is what that past
    predicts, which includes voiced speech and excludes broadband noise.
    """

    unservable = "updates its filter at every sample, a recursion that is not exported"

    def __init__(self, inputs: int, *, order: int = 8, delay: int = 1, forgetting: float = 0.998) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("order", order, 1, 64)
        check_range("delay", delay, 1, 400)
        check_range("forgetting", forgetting, 0.99, 1)
        self.order, self.delay, self.forgetting = order, delay, float(forgetting)

    def forward(self, signal: Tensor) -> Tensor:
        return map_clips(self._enhance, signal)

    def _enhance(self, clip: Array) -> Array:
        level = max(float(np.sqrt(np.mean(clip**2))), FLOOR)
        samples = np.pad(clip[:, 0] / level, (self.order + self.delay - 1, 0))
        predicted = np.empty(len(clip))
        jit(_rls_predict)(
            samples, predicted, np.eye(self.order) / RLS_RIDGE, *np.zeros((2, self.order)), self.forgetting
        )
        # At a sudden onset the filter rests on a few samples, and its predictions can overshoot many times.
        return np.asarray(np.clip(level * predicted[:, None], clip.min(), clip.max()))


def _rls_predict(
    samples: Array,
    predicted: Array,
    inverse: Array,
    weights: Array,
    gain: Array,
    forgetting: float,
) -> None:
    """`inverse` is that of the reference's weighted correlation matrix. Each prediction precedes its update."""
    order, lead = len(weights), len(samples) - len(predicted)
    for time in range(len(predicted)):
        prediction = quadratic = trace = 0.0
        for i in range(order):
            total = 0.0
            for j in range(order):
                total += inverse[i, j] * samples[time + j]
            gain[i] = total
            quadratic += total * samples[time + i]
            prediction += weights[i] * samples[time + i]
            trace += inverse[i, i]
        predicted[time] = prediction
        # Forgetting with nothing to learn, as in silence, would grow the inverse until it overflowed.
        memory = forgetting if trace <= _RLS_MAX_TRACE else 1.0
        step, growth = 1 / (memory + quadratic), 1 / memory
        for i in range(order):
            weights[i] += gain[i] * step * (samples[time + lead] - prediction)
            for j in range(order):
                inverse[i, j] = (inverse[i, j] - gain[i] * gain[j] * step) * growth
