"""Feature transforms that are fitted to the training speech: bottleneck features and fMLLR."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from voxseal_biometrics.training.classical.gmm import DiagonalGmm
from voxseal_biometrics.training.components import (
    FeatureExtractor,
    FrontEnd,
    RunConfig,
    check_range,
    check_schedule,
)
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.preprocessing.normalisation import StandardScaler, sample_frames
from voxseal_biometrics.training.preprocessing.ops import Array, pad_edges
from voxseal_biometrics.training.trainer.loop import optimise, seeded
from voxseal_errors import InputError

_BOTTLENECK_BATCH = 256

_MAX_FMLLR_INPUTS = 80


class Bottleneck(FrontEnd):
    """The narrow layer of a network that classifies the speaker from a frame and `span` neighbours each way."""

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
        check_range("hidden", hidden, 2, 4096)
        check_range("width", width, 1, hidden - 1)
        check_range("span", span, 0, 50)
        check_range("clips", clips, 2, 100_000)
        check_schedule(steps, rate)
        self.width, self.hidden, self.span = width, hidden, span
        self.clips, self.steps, self.rate = clips, steps, rate
        self.scale = StandardScaler(inputs)
        self.layers = nn.Sequential(
            nn.Linear(inputs * (2 * span + 1), hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, width),
        )

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        clips, speakers = zip(*sample_frames(corpus, extract, run, self.clips), strict=True)
        names, labels = np.unique(speakers, return_inverse=True)
        if len(names) < 2:
            raise InputError("bottleneck features are learned by telling speakers apart; give two or more")
        self.scale.fit(torch.cat(clips))
        windows = [self._windows(clip[None])[0] for clip in clips]
        with seeded(run, "bottleneck"):
            classifier = nn.Sequential(
                self.layers, nn.Linear(self.width, self.hidden), nn.ReLU(), nn.Linear(self.hidden, len(names))
            )

        def loss(rng: np.random.Generator) -> Tensor:
            chosen = rng.integers(len(windows), size=_BOTTLENECK_BATCH)
            positions = rng.integers([len(windows[clip]) for clip in chosen])
            batch = torch.stack(
                [windows[clip][position] for clip, position in zip(chosen, positions, strict=True)]
            )
            targets = torch.tensor(labels[chosen], device=run.device)
            return nn.functional.cross_entropy(classifier(batch.flatten(1).to(run.device)), targets)

        optimise(classifier, loss, run, name="bottleneck", steps=self.steps, rate=self.rate)

    def forward(self, signal: Tensor) -> Tensor:
        features: Tensor = self.layers(self._windows(signal).flatten(2))
        return features

    def _windows(self, frames: Tensor) -> Tensor:
        return pad_edges(self.scale(frames), self.span, self.span).unfold(1, 2 * self.span + 1, 1)


class Fmllr(FrontEnd):
    """Gales's constrained MLLR: the affine transform under which a clip's frames best fit the UBM.

    It removes the channel, and some of the speaker with it. A short clip cannot determine it, so `prior` frames'
    worth of the UBM's own statistics are added. Alone, those give the identity.
    """

    unservable = "inverts matrices for every clip, which ONNX cannot"

    def __init__(self, inputs: int, *, components: int = 32, prior: float = 300, sweeps: int = 4) -> None:
        super().__init__(inputs)
        if not 2 <= inputs <= _MAX_FMLLR_INPUTS:
            raise InputError(
                f"fmllr takes 2 to {_MAX_FMLLR_INPUTS} features a frame, not {inputs}; put it after cepstra"
            )
        check_range("prior", prior, 1, 100_000)
        check_range("sweeps", sweeps, 1, 1000)
        self.background = DiagonalGmm(inputs, components)
        self.prior, self.sweeps = prior, sweeps

    def fit(self, corpus: Corpus, extract: FeatureExtractor, run: RunConfig) -> None:
        self.background.fit(
            torch.cat([frames for frames, _ in sample_frames(corpus, extract, run, 300)]), run.seed
        )

    def forward(self, signal: Tensor) -> Tensor:
        maps = torch.tensor(np.stack([self.estimate(clip) for clip in signal])).to(signal)
        return signal @ maps[..., :-1].mT + maps[:, None, :, -1]

    @torch.no_grad()
    def estimate(self, frames: Tensor) -> Array:
        """The transform (inputs, inputs + 1), with the offset as its last column, optimised row by row."""
        grams, targets = self._statistics(frames)
        inverses, count = np.linalg.inv(grams), len(frames) + self.prior
        fitted = np.einsum("ijk,ik->ij", inverses, targets)
        transform = np.eye(self.width + 1)
        for _ in range(self.sweeps):
            for i in range(self.width):
                cofactors = np.linalg.inv(transform)[:, i]
                cofactors[-1] = 0
                along = inverses[i] @ cofactors
                square, linear = along @ cofactors, along @ targets[i]
                # Of the quadratic's two roots, this one keeps the determinant positive, and so mirrors nothing.
                transform[i] = fitted[i] + along * (np.sqrt(linear**2 + 4 * square * count) - linear) / (
                    2 * square
                )
        return transform[:-1]

    def _statistics(self, frames: Tensor) -> tuple[Array, Array]:
        """For each row, the second moments of (frame, 1) weighted by precision, and their product with the means."""
        model = self.background
        means, variances, prior_counts = (
            model.means.double(),
            model.variances.double(),
            self.prior * model.weights,
        )
        posteriors = torch.cat([model.posteriors(frames), prior_counts.diag()]).double()
        points = pad(torch.cat([frames.double(), means]), (0, 1), value=1)
        precisions = posteriors @ (1 / variances)
        grams = (precisions.T[:, None] * points.T) @ points
        grams += torch.diag_embed(pad(precisions[len(frames) :].T @ variances, (0, 1)))
        return grams.cpu().numpy(), ((posteriors @ (means / variances)).T @ points).cpu().numpy()
