"""The circumstances of one training, which its recipe does not decide."""

from dataclasses import dataclass, field
from pathlib import Path

from torch import nn


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: str = "cpu"
    folder: Path | None = None
    """For checkpoints and curves. A run that finds its checkpoints there goes on from them."""
    progress: bool = False
    source: nn.Module | None = field(default=None, repr=False)
    """A trained model to adapt, prune or learn from: waveforms (batch, samples) to its encoder's vectors."""
