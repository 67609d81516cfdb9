"""Back ends that train a classifier at each enrollment, so that they serve people whom training never heard."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from voxseal_biometrics.training.classical.rows import sample
from voxseal_biometrics.training.parts import BackEnd
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run
from voxseal_biometrics.training.states import add_table


class AgainstBackground(BackEnd):
    """Keeps a sample of other people's encodings. A vector is one example, and so is each row of a table."""

    unservable = "trains a classifier for each person, and a pack's template is only a mean of vectors"
    background: Tensor

    def __init__(self, inputs: int, *, background: int = 1000) -> None:
        super().__init__(inputs)
        within("background", background, 1, 10_000)
        self.clips = background
        add_table(self, "background", inputs)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        self.background = sample(torch.vstack(list(encodings)), self.clips, run.seed)

    def examples(self, encodings: Sequence[Tensor]) -> tuple[Tensor, NDArray[np.bool_]]:
        """The background and then the person, and whether each example is the person's."""
        rows = torch.vstack([self.background, *encodings])
        return rows, np.arange(len(rows)) >= len(self.background)
