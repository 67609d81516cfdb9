"""Each loss against its paper's formula, written out one recording at a time."""

import math
from itertools import permutations, product

import pytest
import torch
from torch.nn.functional import cosine_similarity, normalize, triplet_margin_with_distance_loss

from voxseal_biometrics.training.trainer.objectives import OBJECTIVES

LABELS = torch.tensor([4, 0, 2])
INDICES = list(product(range(3), range(4)))


@pytest.fixture(params=range(3))
def vectors(request):
    torch.manual_seed(request.param)
    return torch.randn(3, 4, 5) + torch.randn(3, 1, 5)


def cross_entropy(logits, right):
    return math.log(sum(map(math.exp, logits))) - logits[right]


def assert_mean(objective, vectors, losses):
    assert objective(vectors, LABELS).item() == pytest.approx(sum(losses) / len(losses), rel=1e-4)


def test_softmax_is_the_cross_entropy_of_a_linear_classifier(vectors):
    objective = OBJECTIVES["softmax"](5, 6)
    losses = [
        cross_entropy((objective.centres @ vectors[index]).tolist(), LABELS[index[0]]) for index in INDICES
    ]
    assert_mean(objective, vectors, losses)


def test_the_angular_margin_widens_only_the_angle_to_the_right_class(vectors):
    objective, losses = OBJECTIVES["angular-margin"](5, 6), []
    for index in INDICES:
        angles = cosine_similarity(objective.centres, vectors[index][None]).acos().tolist()
        angles[LABELS[index[0]]] += 0.2
        losses.append(cross_entropy([20 * math.cos(angle) for angle in angles], LABELS[index[0]]))
    assert_mean(objective, vectors, losses)


def test_the_angular_margin_never_rewards_turning_away():
    objective, angles = OBJECTIVES["angular-margin"](2, 1), torch.linspace(0.01, math.pi - 0.01, 200)
    objective.centres.data = torch.tensor([[1.0, 0]])
    logits = objective.logits(
        torch.stack([angles.cos(), angles.sin()], 1), torch.zeros(200, dtype=torch.long)
    )
    assert (logits[:, 0].diff() < 0).all()


def test_the_contrastive_loss_sums_each_recordings_pairs(vectors):
    unit = normalize(vectors, dim=-1)
    pairs = [(a[0] == b[0], math.dist(unit[a], unit[b])) for a, b in permutations(INDICES, 2)]
    near = [distance**2 for same, distance in pairs if same]
    far = [max(0, 1.4 - distance) ** 2 for same, distance in pairs if not same]
    assert_mean(OBJECTIVES["contrastive"](5, 6), vectors, [sum(near + far) / len(INDICES)])


def test_the_triplet_loss_is_torchs_over_the_triplets_that_break_the_margin(vectors):
    unit = normalize(vectors, dim=-1)
    triplets = [(a, p, n) for a, p, n in permutations(INDICES, 3) if a[0] == p[0] != n[0]]
    losses = triplet_margin_with_distance_loss(
        *(torch.stack([unit[index] for index in column]) for column in zip(*triplets, strict=True)),
        distance_function=lambda a, b: (a - b).square().sum(1),
        margin=0.3,
        reduction="none",
    )
    assert_mean(OBJECTIVES["triplet"](5, 6), vectors, losses[losses > 0].tolist())


def test_ge2e_leaves_a_recording_out_of_its_own_centroid(vectors):
    unit, losses = normalize(vectors, dim=-1), []
    for index in INDICES:
        centroids = [sum(unit[p] for p in INDICES if p[0] == speaker and p != index) for speaker in range(3)]
        logits = [10 * cosine_similarity(unit[index], centroid, 0).item() - 5 for centroid in centroids]
        losses.append(cross_entropy(logits, index[0]))
    assert_mean(OBJECTIVES["ge2e"](5, 6), vectors, losses)
