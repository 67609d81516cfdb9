"""Operations that several stages share, written so that they export with a dynamic length."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

FLOOR = float(np.finfo(np.float32).eps)
"""The least energy that counts, as in Kaldi. It keeps digital silence finite."""


def constant(values: ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
    """A buffer that follows from a stage's options, and so is not stored."""
    return nn.Buffer(torch.tensor(np.array(values, order="C"), dtype=dtype), persistent=False)


def floored_log(energy: Tensor) -> Tensor:
    return energy.clamp_min(FLOOR).log()


def extended(signal: Tensor, before: int, after: int) -> Tensor:
    """Longer in time, by repeating its first and last values."""
    steps = torch.arange(-before, signal.shape[1] + after, device=signal.device)
    return signal.index_select(1, torch.minimum(steps.clamp_min(0), positions(signal)[-1]))


def filtered(signal: Tensor, taps: Tensor, ahead: int) -> Tensor:
    """Each input's weighted sum over time. `taps` run from past to future, with `ahead` after the present."""
    windows = extended(signal, taps.shape[0] - 1 - ahead, ahead).unfold(1, taps.shape[0], 1)
    # torch's convolution prepares a kernel for every new length, which costs far more than this product.
    # The taps are a column because ONNX Runtime gets the product of a transposed tensor and a vector wrong.
    return (windows @ taps[:, None])[..., 0]


def positions(series: Tensor) -> Tensor:
    """0, 1, 2 and so on along the time axis."""
    return torch.arange(series.shape[1], device=series.device)


def quietest(levels: Tensor, share: float) -> Tensor:
    """Weights (batch, time) that average over the lowest `share` of `levels`, and any that tie with them."""
    ordered, now = levels.sort(1).values, positions(levels)
    limit = torch.where(now <= share * now[-1], ordered, ordered[:, :1]).amax(1, keepdim=True)
    chosen = (levels <= limit).to(levels.dtype)
    return chosen / chosen.sum(1, keepdim=True)
