"""Tensor operations that several stages share.

All export to ONNX with a dynamic length, except `jit` and `map_clips`. Those are for recursive filters, which
torch would run slowly.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

FLOOR = float(np.finfo(np.float32).eps)
"""The least energy that counts, as in Kaldi. It keeps digital silence finite."""

Array = NDArray[np.float64]


def constant(values: ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
    """A buffer that follows from a stage's options, and so is not stored."""
    return nn.Buffer(torch.tensor(np.array(values, order="C"), dtype=dtype), persistent=False)


def floored_log(energy: Tensor) -> Tensor:
    return energy.clamp_min(FLOOR).log()


def pad_edges(signal: Tensor, before: int, after: int) -> Tensor:
    """Pad in time by repeating the first and the last value."""
    steps = torch.arange(-before, signal.shape[1] + after, device=signal.device)
    return signal.index_select(1, torch.minimum(steps.clamp_min(0), time_indices(signal)[-1]))


def fir_filter(signal: Tensor, taps: Tensor, ahead: int) -> Tensor:
    """Filter each input over time. `taps` run from past to future, with `ahead` of them after the present."""
    windows = pad_edges(signal, taps.shape[0] - 1 - ahead, ahead).unfold(1, taps.shape[0], 1)
    # torch's convolution prepares a kernel for every new length, which costs far more than this product.
    # The taps are a column because ONNX Runtime gets the product of a transposed tensor and a vector wrong.
    return (windows @ taps[:, None])[..., 0]


def time_indices(series: Tensor) -> Tensor:
    """0, 1, 2 and so on along the time axis."""
    return torch.arange(series.shape[1], device=series.device)


def quietest_weights(levels: Tensor, share: float) -> Tensor:
    """Weights (batch, time) that average over the lowest `share` of `levels`, and any that tie with them."""
    ordered, time = levels.sort(1).values, time_indices(levels)
    limit = torch.where(time <= share * time[-1], ordered, ordered[:, :1]).amax(1, keepdim=True)
    chosen = (levels <= limit).to(levels.dtype)
    return chosen / chosen.sum(1, keepdim=True)


@cache
def jit(loop: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function with Numba, on first use."""
    import numba  # Slow to load, and most systems never need it.

    fast: Callable[..., Any] = numba.njit(loop, nogil=True, error_model="numpy")
    return fast


def map_clips(compute: Callable[[Array], Array], signal: Tensor) -> Tensor:
    """Apply a NumPy function to each clip of a batch. No gradient flows back through it."""
    clips = signal.detach().cpu().double().contiguous().numpy()
    return torch.from_numpy(np.stack([compute(clip) for clip in clips])).to(signal)
