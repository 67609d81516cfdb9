import numpy as np
import torch

from voxseal_biometrics.training.classical.variability import TotalVariability, inverse

COMPONENTS, INPUTS, RANK = 4, 3, 2


def planted(recordings):
    torch.manual_seed(0)
    loadings, hidden = torch.randn(COMPONENTS, INPUTS, RANK), torch.randn(recordings, RANK)
    counts = torch.randint(1, 6, (recordings, COMPONENTS, 1)).float()
    shifts = torch.einsum("cdr,nr->ncd", loadings, hidden)
    return loadings.flatten(0, 1), counts[..., 0], counts * shifts + counts.sqrt() * torch.randn_like(shifts)


def test_em_recovers_a_planted_covariance_in_direction_and_size():
    loadings, counts, distances = planted(3000)
    model = TotalVariability(COMPONENTS, INPUTS, RANK)
    model.fit(counts, distances, iterations=6, seed=0)
    found, truth = model.loadings.flatten(0, 1), loadings @ loadings.T
    assert (found @ found.T - truth).norm() < 0.06 * truth.norm()


def test_an_ivector_is_the_gaussian_conditional_mean_given_each_components_average():
    loadings, counts, distances = planted(1)
    model = TotalVariability(COMPONENTS, INPUTS, RANK)
    model.loadings[:] = loadings.reshape(COMPONENTS, INPUTS, RANK)
    frames = counts[0].repeat_interleave(INPUTS)
    covariance = loadings @ loadings.T + torch.diag(1 / frames)
    expected = loadings.T @ torch.linalg.solve(covariance, distances.flatten() / frames)
    np.testing.assert_allclose(model(counts, distances)[0], expected, atol=1e-4)


def test_a_component_that_nobody_used_gets_no_loadings():
    _, counts, distances = planted(50)
    counts[:, 0], distances[:, 0] = 0, 0
    model = TotalVariability(COMPONENTS, INPUTS, RANK)
    assert model.fit(counts, distances, iterations=2, seed=0).isfinite().all()
    assert not model.loadings[0].any()


def test_the_iterated_inverse_is_exact_from_no_frames_to_every_frame_in_one_component():
    torch.manual_seed(0)
    loadings = 0.15 * torch.randn(40, 100, dtype=torch.float64)
    precisions = torch.eye(100) + torch.tensor([0, 1, 50, 1200])[:, None, None] * (loadings.T @ loadings)
    np.testing.assert_allclose(inverse(precisions.float()), precisions.inverse(), atol=5e-4)
