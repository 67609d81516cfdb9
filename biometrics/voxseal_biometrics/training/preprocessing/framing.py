"""Cuts a waveform into overlapping, windowed frames."""

from collections.abc import Callable

from numpy.typing import ArrayLike
from scipy.signal import windows
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders.features import FRAME, HOP, povey
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.emphasis import emphasised
from voxseal_biometrics.training.preprocessing.tensors import constant
from voxseal_errors import InputError

SHORTEST = 128
_WINDOWS: dict[str, Callable[[int], ArrayLike]] = {
    "blackman": windows.blackman,
    "hamming": windows.hamming,
    "hann": windows.hann,
    "povey": povey,
    "rectangular": windows.boxcar,
}


def cut(signal: Tensor, length: int, hop: int) -> Tensor:
    """(batch, samples, 1) to (batch, frames, length). A clip shorter than a frame is padded to one."""
    samples = signal[..., 0]
    if samples.shape[1] < length:
        samples = nn.functional.pad(samples, (0, length - samples.shape[1]))
    return samples.unfold(1, length, hop)


def crossings(frames: Tensor) -> Tensor:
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
        waveform(inputs)
        within("length", length, SHORTEST, RATE // 4)
        within("hop", hop, 16, length)
        within("emphasis", emphasis, 0, 1)
        if window not in _WINDOWS:
            raise InputError(f"there is no window called {window!r}; choose from {', '.join(_WINDOWS)}")
        self.width, self.hop, self.emphasis = length, hop, emphasis
        self.window = constant(_WINDOWS[window](length))

    def forward(self, signal: Tensor) -> Tensor:
        frames = cut(signal, self.width, self.hop)
        frames = frames - frames.mean(-1, keepdim=True)
        if self.emphasis:
            frames = emphasised(frames, self.emphasis, axis=2)
        return frames * self.window


def framer(inputs: int, emphasis: float) -> FrontEnd:
    """How a feature gets its frames: Kaldi's from a waveform, or unchanged those of an earlier `framing`."""
    if inputs == 1:
        return Framing(inputs, window="povey", emphasis=emphasis)
    if inputs < SHORTEST:
        raise InputError(
            "this stage takes a waveform or the frames of `framing`; put it before other features"
        )
    return _Framed(inputs)


class _Framed(FrontEnd):
    def forward(self, signal: Tensor) -> Tensor:
        return signal
