"""The circumstances of one training, which its recipe does not decide."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: str = "cpu"
    folder: Path | None = None
    """For checkpoints and curves. A run that finds its checkpoints there goes on from them."""
    progress: bool = False
