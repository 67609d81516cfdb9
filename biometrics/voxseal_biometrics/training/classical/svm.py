"""A linear support vector machine that parts one person's vectors from the background's."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor

from voxseal_biometrics.training.classical.background import AgainstBackground
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.preprocessing.checks import within

Plane = tuple[Tensor, float]
"""A normal and an offset."""


class SupportVectors(AgainstBackground):
    """Nothing is rescaled, since the inner product of two supervectors is already the kernel that is wanted."""

    def __init__(self, inputs: int, *, background: int = 500, cost: float = 100) -> None:
        super().__init__(inputs, background=background)
        within("cost", cost, 0.001, 1_000_000)
        self.cost = cost

    def enroll(self, encodings: Sequence[Tensor]) -> Plane:
        rows, own = self.examples(encodings)
        # One matrix product is many times faster than libsvm's own kernel on vectors this long.
        machine = SVC(C=self.cost, kernel="precomputed").fit((rows @ rows.T).numpy(), own)
        normal = torch.tensor(machine.dual_coef_[0]).float() @ rows[machine.support_]
        return normal, float(machine.intercept_[0])

    def score(self, templates: Sequence[Plane], probes: Sequence[Tensor]) -> Scores:
        vectors = torch.stack([probe.reshape(-1, probe.shape[-1]).mean(0) for probe in probes])
        return np.array([(vectors @ normal).double().numpy() + offset for normal, offset in templates])
