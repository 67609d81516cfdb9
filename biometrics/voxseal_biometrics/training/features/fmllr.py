"""Gales's constrained MLLR: the affine map under which a clip's frames best fit the background model."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from voxseal_biometrics.training.classical.mixture import Mixture
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.parts import FrontEnd, Hear
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.preprocessing.normalisation import excerpts
from voxseal_biometrics.training.preprocessing.recursion import Array
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError

_WIDEST = 80


class Fmllr(FrontEnd):
    """The map takes out the channel, and some of the speaker with it.

    A short clip cannot determine it, so `prior` frames' worth of the model's own statistics are added. Alone,
    those give the identity.
    """

    unservable = "inverts matrices for every clip, which ONNX cannot"

    def __init__(self, inputs: int, *, components: int = 32, prior: float = 300, sweeps: int = 4) -> None:
        super().__init__(inputs)
        if not 2 <= inputs <= _WIDEST:
            raise InputError(
                f"fmllr takes 2 to {_WIDEST} features a frame, not {inputs}; put it after cepstra"
            )
        within("prior", prior, 1, 100_000)
        within("sweeps", sweeps, 1, 1000)
        self.background = Mixture(inputs, components)
        self.prior, self.sweeps = prior, sweeps

    def fit(self, corpus: Corpus, hear: Hear, run: Run) -> None:
        self.background.fit(torch.cat([frames for frames, _ in excerpts(corpus, hear, run, 300)]), run.seed)

    def forward(self, signal: Tensor) -> Tensor:
        maps = torch.tensor(np.stack([self.estimate(clip) for clip in signal])).to(signal)
        return signal @ maps[..., :-1].mT + maps[:, None, :, -1]

    @torch.no_grad()
    def estimate(self, frames: Tensor) -> Array:
        """(inputs, inputs + 1): the matrix, and the offset beside it. Each row in turn is made the best."""
        grams, targets = self._statistics(frames)
        inverses, count = np.linalg.inv(grams), len(frames) + self.prior
        fitted = np.einsum("ijk,ik->ij", inverses, targets)
        rows = np.eye(self.width + 1)
        for _ in range(self.sweeps):
            for i in range(self.width):
                cofactors = np.linalg.inv(rows)[:, i]
                cofactors[-1] = 0
                along = inverses[i] @ cofactors
                square, linear = along @ cofactors, along @ targets[i]
                # Of the quadratic's two roots, this one keeps the determinant positive, and so mirrors nothing.
                rows[i] = fitted[i] + along * (np.sqrt(linear**2 + 4 * square * count) - linear) / (
                    2 * square
                )
        return rows[:-1]

    def _statistics(self, frames: Tensor) -> tuple[Array, Array]:
        """For each row, the second moments of (frame, 1) weighted by precision, and their product with the means."""
        model = self.background
        means, variances, imagined = (
            model.means.double(),
            model.variances.double(),
            self.prior * model.weights,
        )
        shares = torch.cat([model.posteriors(frames), imagined.diag()]).double()
        points = pad(torch.cat([frames.double(), means]), (0, 1), value=1)
        precisions = shares @ (1 / variances)
        grams = (precisions.T[:, None] * points.T) @ points
        grams += torch.diag_embed(pad(precisions[len(frames) :].T @ variances, (0, 1)))
        return grams.cpu().numpy(), ((shares @ (means / variances)).T @ points).cpu().numpy()
