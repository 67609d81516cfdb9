"""An i-vector whose frames are aligned by a speech recogniser, so that like sounds are compared with like."""

from collections.abc import Sequence

import torch
from torch import Tensor

from voxseal_biometrics.training.classical.ivector import IVector
from voxseal_biometrics.training.classical.letters import BLANK, STRIDE, Speller, Transcribed
from voxseal_biometrics.training.classical.supervector import heard
from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.parts import Hear
from voxseal_biometrics.training.preprocessing.checks import MOST_STEPS, within
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError

_VALIDATION_UTTERANCES = 32
_ALIGNED_UTTERANCES = 400


class DnnIVector(IVector):
    """Each component is a letter. Letters stand in for the usual senones, which need a pronouncing dictionary."""

    def __init__(
        self,
        inputs: int,
        *,
        letters: int = 27,
        channels: int = 96,
        steps: int = 1000,
        width: int = 100,
        iterations: int = 5,
    ) -> None:
        within("letters", letters, 2, 4096)
        within("channels", channels, 1, 2048)
        within("steps", steps, 0, MOST_STEPS)
        super().__init__(inputs, components=letters, width=width, iterations=iterations)
        self.speller, self.steps = Speller(inputs, letters, channels), steps

    def fit_alignment(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        training = _transcribed(corpus.training, hear)
        if not training:
            raise InputError(
                "dnn-ivector learns from transcripts and the data has none; add them, or use ivector"
            )
        validation = [one for one in corpus.validation if one.text][:_VALIDATION_UTTERANCES]
        self.speller.fit(training, _transcribed(validation, hear), self.steps, run)
        with torch.no_grad():
            spread = training[:: 1 + len(training) // _ALIGNED_UTTERANCES]
            aligned = [self.align(frames[None]) for frames, _ in spread]
        self.background.fit_aligned(*(torch.cat(part, 1)[0] for part in zip(*aligned, strict=True)))

    def align(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        # CTC calls most frames blank, which is no sound. Without it, each frame goes to the letters that it is like.
        return frames[:, ::STRIDE], self.speller(frames)[..., BLANK + 1 :].softmax(-1)


def _transcribed(utterances: Sequence[Utterance], hear: Hear) -> list[Transcribed]:
    return [(frames, one.text) for one in utterances if one.text for frames in heard([one], hear)]
