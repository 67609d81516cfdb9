"""The training objectives, by the names that recipes use."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot, relu


class Objective(nn.Module, ABC):
    """A loss of embeddings (groups, per_speaker, width) and labels (groups). Each group is from one speaker."""

    per_speaker = 1
    """Recordings in each group. With more than one, no two groups are of the same speaker."""
    margin = 0.0

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor: ...


class Softmax(Objective):
    """Cross-entropy of a linear classifier of the training speakers."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, classes)
        self.centres = nn.Parameter(torch.randn(classes, width) / math.sqrt(width))

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        labels = labels.repeat_interleave(vectors.shape[1])
        return cross_entropy(self.logits(vectors.flatten(0, 1), labels), labels)

    def logits(self, vectors: Tensor, labels: Tensor) -> Tensor:
        return vectors @ self.centres.T


class AngularMargin(Softmax):
    """AAM-softmax (Deng et al., 2019): `margin` radians are added to the angle from the target class."""

    margin = 0.2
    scale = 20.0

    def logits(self, vectors: Tensor, labels: Tensor) -> Tensor:
        cosines = normalize(vectors) @ normalize(self.centres).T
        target = cosines.gather(1, labels[:, None]).clamp(-1 + 1e-6, 1 - 1e-6)
        angle = target.acos() + self.margin
        # Past pi the cosine would rise again, and reward moving away.
        with_margin = torch.where(angle < math.pi, angle.cos(), target + math.cos(self.margin) - 1)
        return self.scale * cosines.scatter(1, labels[:, None], with_margin)


class Contrastive(Objective):
    """Hadsell et al., 2006: one speaker's pairs are drawn together, and others pushed `margin` apart."""

    per_speaker = 2
    margin = 1.4

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        distances, same, different = _pairwise_distances(vectors)
        # Every pair has the same weight. Balancing the few genuine pairs against the rest collapses most dimensions.
        costs = distances[same].square().sum() + relu(self.margin - distances[different]).square().sum()
        return costs / len(distances)


class Triplet(Objective):
    """Schroff et al., 2015, averaged over those of a batch's triplets that break the margin."""

    per_speaker = 2
    margin = 0.3

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        distances, same, different = _pairwise_distances(vectors)
        anchors, positives = same.nonzero(as_tuple=True)
        squared = distances.square()
        excess = relu(squared[anchors, positives, None] - squared[anchors] + self.margin) * different[anchors]
        return excess.sum() / excess.count_nonzero().clamp_min(1)


class GeneralisedEndToEnd(Objective):
    """Wan et al., 2018: each vector must pick its own speaker's centroid, made without it, from the batch's."""

    per_speaker = 4

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, classes)
        # The paper's bias cancels in the softmax.
        self.log_scale = nn.Parameter(torch.tensor(math.log(10)))

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        vectors = normalize(vectors, dim=-1)
        groups, per_speaker, _ = vectors.shape
        totals = vectors.sum(1, keepdim=True)
        target = (vectors * normalize(totals - vectors, dim=-1)).sum(-1).view(-1, 1)
        speakers = _speaker_indices(vectors)
        others = vectors.view(groups * per_speaker, -1) @ normalize(totals[:, 0]).T
        return cross_entropy(
            self.log_scale.exp() * torch.where(one_hot(speakers) > 0, target, others), speakers
        )


def _speaker_indices(vectors: Tensor) -> Tensor:
    return torch.arange(len(vectors), device=vectors.device).repeat_interleave(vectors.shape[1])


def _pairwise_distances(vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Distances on the unit sphere, with masks of the same-speaker and the different-speaker pairs."""
    unit, speakers = normalize(vectors.flatten(0, 1)), _speaker_indices(vectors)
    different = speakers[:, None] != speakers
    return (2 - 2 * unit @ unit.T).clamp_min(1e-8).sqrt(), (~different).fill_diagonal_(False), different


OBJECTIVES: dict[str, type[Objective]] = {
    "softmax": Softmax,
    "angular-margin": AngularMargin,
    "contrastive": Contrastive,
    "triplet": Triplet,
    "ge2e": GeneralisedEndToEnd,
}
