"""GE2E in torch: an LSTM over overlapping windows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, relu

from voxseal_biometrics.encoders.architectures import GE2E, Ge2eArchitecture
from voxseal_biometrics.encoders.network import Features, Network
from voxseal_biometrics.features import HOP, slaney_bank


class Ge2e(Network):
    loss_parameters = ("similarity_weight", "similarity_bias")

    def __init__(self, architecture: Ge2eArchitecture = GE2E) -> None:
        super().__init__()
        self.architecture = architecture
        self.features = Features(slaney_bank(architecture.bands))
        self.lstm = nn.LSTM(architecture.bands, architecture.width, architecture.layers, batch_first=True)
        self.linear = nn.Linear(architecture.width, architecture.width)

    def forward(self, samples: Tensor, lengths: Tensor | None = None) -> Tensor:
        architecture = self.architecture
        if lengths is None:
            lengths = torch.full((len(samples),), samples.shape[-1], device=samples.device)
        features = self.features(pad(samples, architecture.padding))
        windows = features.unfold(1, architecture.window, architecture.step).transpose(2, 3)
        starts = torch.arange(windows.shape[1], device=samples.device) * architecture.step
        counted = starts <= (lengths[:, None] // HOP - architecture.covered).clamp_min(0)
        _, (hidden, _) = self.lstm(windows[counted])
        vectors = normalize(relu(self.linear(hidden[-1])).float())
        by_clip = vectors.new_zeros(*counted.shape, architecture.width).index_put((counted,), vectors)
        return normalize(by_clip.sum(1))
