"""An architecture that the package does not contain, small enough to import and mark in seconds."""

import torch
from torch import nn

from testkit.corpus import speech_of
from voxseal_biometrics.calibration.recalibrate import by_speaker


class CustomModel(nn.Module):
    """Untrained convolutions over a log spectrum. That tells audiobook readers apart well enough."""

    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(256))
        self.frames = nn.Sequential(nn.Conv1d(64, 256, 5, stride=2), nn.ReLU())
        self.last = nn.Linear(256, 96)

    def forward(self, samples):
        spectrum = torch.view_as_real(torch.stft(samples, 256, 160, window=self.window, return_complex=True))
        bands = spectrum[:, :128].square().sum(-1).unflatten(1, (64, 2)).sum(2).add(1e-4).log()
        return self.last(self.frames(bands - bands.mean(1, keepdim=True)).mean(-1))


def build(seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return CustomModel()


def few_clips():
    """The least that a calibration takes: two clips each of twelve readers."""
    readers = [
        own for own in by_speaker(speech_of("calibrate").clips) if own[0].speaker[:2] == "ls" and own[4:]
    ]
    return [clip for own in readers[:12] for clip in own[:2]]
