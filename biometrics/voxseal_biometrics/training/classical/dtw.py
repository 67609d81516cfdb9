"""Dynamic time warping, for a fixed phrase: a template is the enrollment recordings themselves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from torch import Tensor

from voxseal_biometrics.training.classical.rows import FrameModel, joined
from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.run import Run

Frames = NDArray[np.float64]


class TimeWarping(FrameModel):
    """The score is minus the warped distance to the nearest enrollment recording."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs)
        self.scale = Scale(inputs)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        self.scale.fit(joined(encodings))

    def enroll(self, encodings: Sequence[Tensor]) -> list[Frames]:
        return [self.scale(joined([frames])).double().numpy() for frames in encodings]

    def score(self, templates: Sequence[list[Frames]], probes: Sequence[Tensor]) -> Scores:
        spoken = self.enroll(probes)
        return -np.array(
            [np.min([warped_distances(one, spoken) for one in own], axis=0) for own in templates]
        )


def warped_distances(reference: Frames, probes: Sequence[Frames]) -> Scores:
    """The mean Euclidean distance along each probe's cheapest path, with Sakoe and Chiba's symmetric steps.

    A diagonal step counts twice, so every path has the same total weight. Only one row of costs is kept.
    """
    frames, lengths = np.concatenate(probes), np.array([len(probe) for probe in probes])
    spoken = np.arange(lengths.max()) < lengths[:, None]
    distances = np.zeros(spoken.shape)
    costs = np.full((len(probes), 1 + lengths.max()), np.inf)
    costs[:, 0] = 0
    for frame in reference:
        distances[spoken] = cdist(frame[None], frames)[0]
        entering = distances + np.minimum(costs[:, :-1] + distances, costs[:, 1:])
        # Walking along the row costs a difference of running sums, so the best place to enter is a running minimum.
        walked = distances.cumsum(1)
        costs[:, 1:] = walked + np.minimum.accumulate(entering - walked, axis=1)
        costs[:, 0] = np.inf
    return np.asarray(costs[np.arange(len(probes)), lengths] / (len(reference) + lengths))
