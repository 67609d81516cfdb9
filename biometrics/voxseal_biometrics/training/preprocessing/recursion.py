"""For methods whose every step depends on the last, which torch would run slowly and cannot export."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[np.float64]


@cache
def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    import numba  # Slow to load, and most systems never need it.

    fast: Callable[..., Any] = numba.njit(loop, nogil=True, error_model="numpy")
    return fast


def each_clip(compute: Callable[[Array], Array], signal: Tensor) -> Tensor:
    """No gradient flows back through this."""
    clips = signal.detach().cpu().double().contiguous().numpy()
    return torch.from_numpy(np.stack([compute(clip) for clip in clips])).to(signal)
