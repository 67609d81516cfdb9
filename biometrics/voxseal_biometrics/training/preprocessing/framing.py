"""Framing, windowing and pre-emphasis of a waveform."""

from collections.abc import Callable

import torch
from numpy.typing import ArrayLike
from scipy.signal import windows
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.features import EMPHASIS, FRAME, HOP, povey
from voxseal_biometrics.training.components import FrontEnd, check_range, require_waveform
from voxseal_biometrics.training.preprocessing.ops import constant
from voxseal_errors import InputError

_MIN_FRAME = 128
_WINDOWS: dict[str, Callable[[int], ArrayLike]] = {
    "blackman": windows.blackman,
    "hamming": windows.hamming,
    "hann": windows.hann,
    "povey": povey,
    "rectangular": windows.boxcar,
}


def split_frames(signal: Tensor, length: int, hop: int) -> Tensor:
    """(batch, samples, 1) to (batch, frames, length). A clip shorter than a frame is padded to one."""
    samples = signal[..., 0]
    if samples.shape[1] < length:
        samples = nn.functional.pad(samples, (0, length - samples.shape[1]))
    return samples.unfold(1, length, hop)


def zero_crossing_rate(frames: Tensor) -> Tensor:
    """The share of neighbouring samples that differ in sign."""
    return (frames[..., 1:] * frames[..., :-1] < 0).to(frames.dtype).mean(-1)


class Framing(FrontEnd):
    """Each frame loses its mean, is pre-emphasised and is windowed, in Kaldi's order."""

    def __init__(
        self,
        inputs: int,
        *,
        length: int = FRAME,
        hop: int = HOP,
        window: str = "hamming",
        emphasis: float = 0,
    ) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("length", length, _MIN_FRAME, RATE // 4)
        check_range("hop", hop, 16, length)
        check_range("emphasis", emphasis, 0, 1)
        if window not in _WINDOWS:
            raise InputError(f"there is no window called {window!r}; choose from {', '.join(_WINDOWS)}")
        self.width, self.hop, self.emphasis = length, hop, emphasis
        self.window = constant(_WINDOWS[window](length))

    def forward(self, signal: Tensor) -> Tensor:
        frames = split_frames(signal, self.width, self.hop)
        frames = frames - frames.mean(-1, keepdim=True)
        if self.emphasis:
            frames = pre_emphasise(frames, self.emphasis, axis=2)
        return frames * self.window


def default_framing(inputs: int, emphasis: float) -> FrontEnd:
    """The framing that a feature uses: Kaldi's for a waveform, or none after an earlier `framing` stage."""
    if inputs == 1:
        return Framing(inputs, window="povey", emphasis=emphasis)
    if inputs < _MIN_FRAME:
        raise InputError(
            "this stage takes a waveform or the frames of `framing`; put it before other features"
        )
    return _AlreadyFramed(inputs)


class _AlreadyFramed(FrontEnd):
    def forward(self, signal: Tensor) -> Tensor:
        return signal


def pre_emphasise(samples: Tensor, coefficient: float, axis: int) -> Tensor:
    """The first sample stands in for the one before it."""
    earlier = torch.cat([samples.narrow(axis, 0, 1), samples.narrow(axis, 0, samples.shape[axis] - 1)], axis)
    return torch.sub(samples, earlier, alpha=coefficient)


class PreEmphasis(FrontEnd):
    """A first-order filter that lifts the high frequencies."""

    def __init__(self, inputs: int, *, coefficient: float = EMPHASIS) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        check_range("coefficient", coefficient, 0, 1)
        self.coefficient = coefficient

    def forward(self, signal: Tensor) -> Tensor:
        return pre_emphasise(signal, self.coefficient, axis=1)
