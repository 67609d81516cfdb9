"""The GE2E d-vector (Wan et al., ICASSP 2018) as Resemblyzer trained it: an LSTM over overlapping windows."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, relu

from voxseal_biometrics.encoders.features import FRAME, HOP, slaney_bank
from voxseal_biometrics.encoders.network import Features, Network

BANDS = 40
WIDTH = 256
WINDOW = 160
STEP = 77
COVERED = 120
"""A window other than the first counts if the clip fills this many of its frames."""
PADDING = (FRAME // 2, WINDOW * HOP)
"""Zeros before the clip, which centre the frames, and after it, which complete the last window."""


class Ge2e(Network):
    def __init__(self) -> None:
        super().__init__()
        self.features = Features(slaney_bank(BANDS))
        self.lstm = nn.LSTM(BANDS, WIDTH, num_layers=3, batch_first=True)
        self.linear = nn.Linear(WIDTH, WIDTH)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is None:
            lengths = torch.full((len(samples),), samples.shape[-1], device=samples.device)
        windows = self.features(pad(samples, PADDING)).unfold(1, WINDOW, STEP).transpose(2, 3)
        starts = torch.arange(windows.shape[1], device=samples.device) * STEP
        counted = starts <= (lengths[:, None] // HOP - COVERED).clamp_min(0)
        _, (hidden, _) = self.lstm(windows[counted])
        vectors = normalize(relu(self.linear(hidden[-1])).float())
        return normalize(vectors.new_zeros(*counted.shape, WIDTH).index_put((counted,), vectors).sum(1))

    @staticmethod
    def state_in(checkpoint: dict[str, Any]) -> dict[str, Any]:
        """The published file also holds the optimiser and the loss's two parameters."""
        state = checkpoint.get("model_state", checkpoint)
        return {name: value for name, value in state.items() if not name.startswith("similarity_")}
