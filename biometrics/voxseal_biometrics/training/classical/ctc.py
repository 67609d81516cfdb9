"""A small character-level speech recogniser, trained by CTC on transcripts, with no speaker labels."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.trainer.loop import optimise

STRIDE = 3
BLANK = 0
_BATCH = 8

Transcribed = tuple[Tensor, str]
"""Frames (time, inputs) and their transcript."""


class CtcRecogniser(nn.Module):
    """Its alphabet is the commonest characters of the transcripts, the space among them, in any script."""

    alphabet: Tensor

    def __init__(self, inputs: int, letters: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("alphabet", torch.full((letters,), -1))
        self.layers = nn.Sequential(
            nn.BatchNorm1d(inputs),
            *_conv_block(inputs, channels, size=5, stride=STRIDE),
            *_conv_block(channels, channels),
            *_conv_block(channels, channels),
            *_conv_block(channels, channels, dilation=2),
            nn.Conv1d(channels, 1 + letters, 1),
        )

    def forward(self, frames: Tensor) -> Tensor:
        """The logits of the blank and of each letter, at every third frame: (batch, time / 3, 1 + letters)."""
        return self._logits(_remove_mean(frames))

    def fit(
        self, training: Sequence[Transcribed], validation: Sequence[Transcribed], steps: int, run: RunConfig
    ) -> None:
        commonest = Counter("".join(text.casefold() for _, text in training)).most_common(len(self.alphabet))
        self.alphabet[: len(commonest)] = torch.tensor([ord(letter) for letter, _ in commonest])
        by_length = sorted(training, key=lambda pair: len(pair[0]))

        def loss(rng: np.random.Generator) -> Tensor:
            # Utterances of similar length need little padding.
            start = int(rng.integers(1 - _BATCH, len(by_length)))
            return self.loss(by_length[max(start, 0) : start + _BATCH])

        validate = (lambda: float(self.loss(validation))) if validation else None
        optimise(self, loss, run, name="letters", steps=steps, rate=0.01, validate=validate)

    def loss(self, batch: Sequence[Transcribed]) -> Tensor:
        """The CTC loss per letter."""
        frames = nn.utils.rnn.pad_sequence([_remove_mean(frames) for frames, _ in batch], batch_first=True)
        classes = {code: index for index, code in enumerate(self.alphabet.tolist(), BLANK + 1)}
        targets = [
            [classes[code] for code in map(ord, text.casefold()) if code in classes] for _, text in batch
        ]
        return nn.functional.ctc_loss(
            self._logits(frames.to(self.alphabet.device)).log_softmax(-1).transpose(0, 1),
            self.alphabet.new_tensor([letter for text in targets for letter in text]),
            torch.tensor([len(frames[::STRIDE]) for frames, _ in batch]),
            torch.tensor([len(text) for text in targets]),
            blank=BLANK,
            zero_infinity=True,
        )

    def _logits(self, frames: Tensor) -> Tensor:
        logits: Tensor = self.layers(frames.mT).mT
        return logits


def _remove_mean(frames: Tensor) -> Tensor:
    """A recording's mean says much about the voice and the microphone, and nothing about the words."""
    return frames - frames.mean(-2, keepdim=True)


def _conv_block(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
) -> list[nn.Module]:
    convolution = nn.Conv1d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False)
    return [convolution, nn.BatchNorm1d(outputs), nn.ReLU()]
