"""Features learned by squeezing a classifier of speakers through one narrow layer."""

import numpy as np
import torch
from torch import Tensor, nn

from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.learning.loop import optimise, seeded
from voxseal_biometrics.training.parts import FrontEnd, Hear
from voxseal_biometrics.training.preprocessing.checks import schedule, within
from voxseal_biometrics.training.preprocessing.normalisation import excerpts
from voxseal_biometrics.training.preprocessing.tensors import extended
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError

_BATCH = 256


class Bottleneck(FrontEnd):
    """A network names the speaker from a frame and `span` neighbours each way. All after the narrow layer goes."""

    def __init__(
        self,
        inputs: int,
        *,
        width: int = 32,
        hidden: int = 256,
        span: int = 4,
        clips: int = 1000,
        steps: int = 800,
        rate: float = 0.004,
    ) -> None:
        super().__init__(inputs)
        within("hidden", hidden, 2, 4096)
        within("width", width, 1, hidden - 1)
        within("span", span, 0, 50)
        within("clips", clips, 2, 100_000)
        schedule(steps, rate)
        self.width, self.hidden, self.span = width, hidden, span
        self.clips, self.steps, self.rate = clips, steps, rate
        self.scale = Scale(inputs)
        self.layers = nn.Sequential(
            nn.Linear(inputs * (2 * span + 1), hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, width),
        )

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        clips, speakers = zip(*excerpts(corpus, hear, run, self.clips), strict=True)
        names, labels = np.unique(speakers, return_inverse=True)
        if len(names) < 2:
            raise InputError("bottleneck features are learned by telling speakers apart; give two or more")
        self.scale.fit(torch.cat(clips))
        windows = [self._windows(clip[None])[0] for clip in clips]
        with seeded(run, "bottleneck"):
            classifier = nn.Sequential(
                self.layers, nn.Linear(self.width, self.hidden), nn.ReLU(), nn.Linear(self.hidden, len(names))
            )

        def loss(random: np.random.Generator) -> Tensor:
            chosen = random.integers(len(windows), size=_BATCH)
            places = random.integers([len(windows[clip]) for clip in chosen])
            batch = torch.stack([windows[clip][place] for clip, place in zip(chosen, places, strict=True)])
            truth = torch.tensor(labels[chosen], device=run.device)
            return nn.functional.cross_entropy(classifier(batch.flatten(1).to(run.device)), truth)

        optimise(classifier, loss, run, name="bottleneck", steps=self.steps, rate=self.rate)

    def forward(self, signal: Tensor) -> Tensor:
        features: Tensor = self.layers(self._windows(signal).flatten(2))
        return features

    def _windows(self, frames: Tensor) -> Tensor:
        return extended(self.scale(frames), self.span, self.span).unfold(1, 2 * self.span + 1, 1)
