"""Finds the speech in a waveform, in blocks of 10 ms, and drops the rest."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from voxseal_biometrics.encoders.features import HOP
from voxseal_biometrics.training.parts import FrontEnd
from voxseal_biometrics.training.preprocessing.checks import waveform, within
from voxseal_biometrics.training.preprocessing.framing import crossings, cut
from voxseal_biometrics.training.preprocessing.tensors import FLOOR, positions, quietest

_FRICATIVE_BLOCKS = 25


class _Detection(FrontEnd):
    """A clip with less speech than others in its batch repeats it; with `fill`, to its own former length."""

    def __init__(self, inputs: int, fill: bool) -> None:
        super().__init__(inputs)
        waveform(inputs)
        self.fill = fill
        if not fill:
            self.unservable = "gives a length that depends on what it hears; set its `fill` to true"

    @abstractmethod
    def speech(self, blocks: Tensor) -> Tensor:
        """(batch, blocks) of booleans, at least one of them true in each clip."""

    def forward(self, signal: Tensor) -> Tensor:
        blocks = cut(signal, HOP, HOP)
        speech, now = self.speech(blocks), positions(blocks)
        counts = speech.sum(1, keepdim=True)
        speech_first = torch.where(speech, now, now + blocks.shape[1]).argsort(1)
        chosen = speech_first.gather(1, (now if self.fill else now[: int(counts.max())]) % counts)
        return blocks.gather(1, chosen[..., None].expand(-1, -1, HOP)).flatten(1)[..., None]


class EnergyDetection(_Detection):
    """Keeps what is within `decibels` of the loudest block, and `margin` blocks on each side of it."""

    def __init__(self, inputs: int, *, decibels: float = 30, margin: int = 3, fill: bool = False) -> None:
        super().__init__(inputs, fill)
        within("decibels", decibels, 1, 120)
        within("margin", margin, 0, 100)
        self.share, self.margin = 10 ** (-decibels / 10), margin

    def speech(self, blocks: Tensor) -> Tensor:
        energy = blocks.square().mean(-1)
        nearby = nn.functional.max_pool1d(energy[:, None], 2 * self.margin + 1, 1, self.margin)[:, 0]
        return nearby >= self.share * energy.amax(1, keepdim=True)


class EndPoints(_Detection):
    """Rabiner and Sambur's detector: two energy thresholds, then zero crossings for weak fricatives.

    They measured the background in the first 100 ms. Clips may start with speech, so the quietest tenth is used.
    """

    def __init__(self, inputs: int, *, fill: bool = False) -> None:
        super().__init__(inputs, fill)

    def speech(self, blocks: Tensor) -> Tensor:
        level, rate = blocks.abs().mean(-1), crossings(blocks)
        quiet = quietest(level, 0.1)
        floor, usual = (quiet * level).sum(1, keepdim=True), (quiet * rate).sum(1, keepdim=True)
        spread = (quiet * (rate - usual).square()).sum(1, keepdim=True).sqrt()
        peak = level.amax(1, keepdim=True)
        lower = torch.minimum(floor + 0.03 * (peak - floor), (4 * floor).clamp_min(FLOOR))
        # Their cap on the threshold is left out: wideband hiss crosses zero more often, and would pass as speech.
        signs = level >= torch.minimum(5 * lower, peak), level < lower, rate > usual + 3 * spread
        return _begun(*signs) & _begun(*(sign.flip(1) for sign in signs)).flip(1)


def _begun(loud: Tensor, quiet: Tensor, hissing: Tensor) -> Tensor:
    """Whether each block is at or after the start of speech."""
    now = positions(loud)
    surely = torch.where(loud, now, now[-1]).amin(1, keepdim=True)
    start = torch.where(quiet & (now < surely), now + 1, 0).amax(1, keepdim=True)
    fricative = hissing & (now < start) & (now >= start - _FRICATIVE_BLOCKS)
    earlier = torch.where(fricative, now, start).amin(1, keepdim=True)
    return now >= torch.where(fricative.sum(1, keepdim=True) >= 3, earlier, start)
