"""Voice activity detection (VAD) in blocks of 10 ms. Each stage drops the blocks that are not speech."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from voxseal_biometrics.features import HOP
from voxseal_biometrics.training.components import FrontEnd, check_range, require_waveform
from voxseal_biometrics.training.preprocessing.framing import split_frames, zero_crossing_rate
from voxseal_biometrics.training.preprocessing.ops import FLOOR, quietest_weights, time_indices

_FRICATIVE_BLOCKS = 25


class _Vad(FrontEnd):
    """Each clip's speech is repeated to the length of the batch's longest or, with `fill`, to its original length."""

    def __init__(self, inputs: int, fill: bool) -> None:
        super().__init__(inputs)
        require_waveform(inputs)
        self.fill = fill
        if not fill:
            self.unservable = "gives a length that depends on the audio; set its `fill` to true"

    @abstractmethod
    def speech(self, blocks: Tensor) -> Tensor:
        """(batch, blocks) of booleans, at least one of them true in each clip."""

    def forward(self, signal: Tensor) -> Tensor:
        blocks = split_frames(signal, HOP, HOP)
        speech, time = self.speech(blocks), time_indices(blocks)
        counts = speech.sum(1, keepdim=True)
        speech_first = torch.where(speech, time, time + blocks.shape[1]).argsort(1)
        chosen = speech_first.gather(1, (time if self.fill else time[: int(counts.max())]) % counts)
        return blocks.gather(1, chosen[..., None].expand(-1, -1, HOP)).flatten(1)[..., None]


class EnergyVad(_Vad):
    """Keeps what is within `decibels` of the loudest block, and `margin` blocks on each side of it."""

    def __init__(self, inputs: int, *, decibels: float = 30, margin: int = 3, fill: bool = False) -> None:
        super().__init__(inputs, fill)
        check_range("decibels", decibels, 1, 120)
        check_range("margin", margin, 0, 100)
        self.share, self.margin = 10 ** (-decibels / 10), margin

    def speech(self, blocks: Tensor) -> Tensor:
        energy = blocks.square().mean(-1)
        nearby = nn.functional.max_pool1d(energy[:, None], 2 * self.margin + 1, 1, self.margin)[:, 0]
        return nearby >= self.share * energy.amax(1, keepdim=True)


class EndPointDetector(_Vad):
    """Rabiner and Sambur's detector: two energy thresholds, then zero crossings for weak fricatives.

    They measured the background in the first 100 ms. Clips may start with speech, so the quietest tenth is used.
    """

    def __init__(self, inputs: int, *, fill: bool = False) -> None:
        super().__init__(inputs, fill)

    def speech(self, blocks: Tensor) -> Tensor:
        level, rate = blocks.abs().mean(-1), zero_crossing_rate(blocks)
        quiet = quietest_weights(level, 0.1)
        floor, quiet_rate = (quiet * level).sum(1, keepdim=True), (quiet * rate).sum(1, keepdim=True)
        quiet_std = (quiet * (rate - quiet_rate).square()).sum(1, keepdim=True).sqrt()
        peak = level.amax(1, keepdim=True)
        lower = torch.minimum(floor + 0.03 * (peak - floor), (4 * floor).clamp_min(FLOOR))
        # Their cap on the threshold is left out: wideband hiss crosses zero more often, and would pass as speech.
        cues = level >= torch.minimum(5 * lower, peak), level < lower, rate > quiet_rate + 3 * quiet_std
        return _after_onset(*cues) & _after_onset(*(cue.flip(1) for cue in cues)).flip(1)


def _after_onset(loud: Tensor, quiet: Tensor, high_crossing_rate: Tensor) -> Tensor:
    """Whether each block is at or after the start of speech."""
    time = time_indices(loud)
    first_loud = torch.where(loud, time, time[-1]).amin(1, keepdim=True)
    start = torch.where(quiet & (time < first_loud), time + 1, 0).amax(1, keepdim=True)
    fricative = high_crossing_rate & (time < start) & (time >= start - _FRICATIVE_BLOCKS)
    earlier = torch.where(fricative, time, start).amin(1, keepdim=True)
    return time >= torch.where(fricative.sum(1, keepdim=True) >= 3, earlier, start)
