"""The i-vector: where a recording lies in the few directions in which recordings differ most."""

import torch
from torch import Tensor, nn

from voxseal_biometrics.training.classical.mixture import Mixture
from voxseal_biometrics.training.classical.supervector import fit_background, heard
from voxseal_biometrics.training.classical.variability import TotalVariability
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.parts import Encoder, Hear
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError


class IVector(Encoder):
    """The last layer centres and whitens, as length normalisation expects."""

    def __init__(self, inputs: int, *, components: int = 64, width: int = 100, iterations: int = 5) -> None:
        super().__init__(inputs)
        within("width", width, 2, 600)
        within("iterations", iterations, 1, 100)
        self.background = Mixture(inputs, components)
        if width > components * inputs:
            raise InputError(
                f"an i-vector of {components} components has a width of at most {components * inputs}"
            )
        self.variability = TotalVariability(components, inputs, width)
        self.whitening = nn.Linear(width, width)
        self.width, self.iterations = width, iterations

    def fit_alignment(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        fit_background(self.background, corpus, hear, run)

    def align(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The frames that count, and each one's posteriors over the components."""
        return frames, self.background.posteriors(frames)

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        if len(corpus.training) <= self.width:
            raise InputError(
                f"an i-vector of width {self.width} needs more recordings than that; give more or lower the width"
            )
        self.fit_alignment(corpus, hear, run)
        with torch.no_grad():
            statistics = [self._statistics(frames[None]) for frames in heard(corpus.training, hear)]
            counts, distances = map(torch.cat, zip(*statistics, strict=True))
            vectors = self.variability.fit(counts, distances, self.iterations, run.seed)
            variances, axes = torch.linalg.eigh(vectors.T.cov())
            self.whitening.weight.copy_((axes / variances.clamp(min=1e-3).sqrt()).T)
            self.whitening.bias.copy_(-self.whitening.weight @ vectors.mean(0))

    def forward(self, frames: Tensor) -> Tensor:
        vectors: Tensor = self.whitening(self.variability(*self._statistics(frames)))
        return vectors

    def _statistics(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.background.statistics(*self.align(frames))
