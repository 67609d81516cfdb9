"""The total-variability model: a recording's means are the background's plus `loadings @ w`, with w ~ N(0, I).

Everything is in each component's own standard deviations, as `Mixture.statistics` gives it.
"""

import torch
from torch import Tensor, nn

_BLOCK = 256
_START = 0.02
_NEWTON_STEPS = 18
"""Enough for any recording whose precision has no absolute row sum above 20,000, and in practice for far more."""


class TotalVariability(nn.Module):
    loadings: Tensor

    def __init__(self, components: int, inputs: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("loadings", _START * torch.randn(components, inputs, rank))

    def forward(self, counts: Tensor, distances: Tensor) -> Tensor:
        """The posterior mean of w, which is the i-vector: (recordings, rank)."""
        precisions, evidence = self.equations(counts, distances)
        return (inverse(precisions) @ evidence)[..., 0]

    def equations(self, counts: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's precision (recordings, rank, rank), and that times its mean (recordings, rank, 1)."""
        rank = self.loadings.shape[2]
        products = (self.loadings.mT @ self.loadings).flatten(1)
        precisions = torch.eye(rank, device=counts.device) + (counts @ products).reshape(-1, rank, rank)
        return precisions, (distances.flatten(1) @ self.loadings.flatten(0, 1))[..., None]

    def fit(self, counts: Tensor, distances: Tensor, iterations: int, seed: int) -> Tensor:
        """From a random start. Returns the recordings' i-vectors."""
        self.loadings.normal_(std=_START, generator=torch.Generator().manual_seed(seed))
        for _ in range(iterations):
            self.improve(counts, distances)
        blocks = zip(torch.split(counts, _BLOCK), torch.split(distances, _BLOCK), strict=True)
        return torch.cat([torch.linalg.solve(*self.equations(*block))[..., 0] for block in blocks])

    def improve(self, counts: Tensor, distances: Tensor) -> None:
        """One step of EM, with minimum-divergence rescaling."""
        components, inputs, rank = self.loadings.shape
        weighted = torch.zeros(components, rank * rank)
        crossed = torch.zeros(components * inputs, rank)
        prior = torch.zeros(rank, rank)
        for count, distance in zip(torch.split(counts, _BLOCK), torch.split(distances, _BLOCK), strict=True):
            precisions, evidence = self.equations(count, distance)
            covariances = torch.cholesky_inverse(torch.linalg.cholesky(precisions))
            means = covariances @ evidence
            moments = covariances + means @ means.mT
            weighted += count.T @ moments.flatten(1)
            crossed += distance.flatten(1).T @ means[..., 0]
            prior += moments.sum(0) / len(counts)
        # The small ridge gives a component that nobody used no loadings.
        system = weighted.reshape(components, rank, rank) + 1e-3 * torch.eye(rank)
        loadings = torch.linalg.solve(system, crossed.reshape(components, inputs, rank), left=False)
        self.loadings.copy_(loadings @ torch.linalg.cholesky(prior))


def inverse(precisions: Tensor) -> Tensor:
    """By Newton and Schulz's iteration, because ONNX has no inverse. Each step squares the error.

    Dividing each row by its absolute sum puts every eigenvalue of a positive definite matrix in (0, 1], so the
    iteration always converges.
    """
    identity = torch.eye(precisions.shape[-1], device=precisions.device)
    estimate, twice = identity / precisions.abs().sum(-1, keepdim=True), 2 * identity
    for _ in range(_NEWTON_STEPS):
        estimate = estimate @ (twice - precisions @ estimate)
    return estimate
