"""ECAPA-TDNN (Desplanques et al., 2020) at the size of SpeechBrain's VoxCeleb model, in torch as it runs there.

The weights are random, so it stands in for speed only.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.encoders.features import FRAME, HOP

WIDTH, SCALE, BOTTLENECK, BANDS = 1024, 8, 128, 80


def layer(inputs: int, outputs: int, size: int = 1, dilation: int = 1) -> nn.Module:
    conv = nn.Conv1d(inputs, outputs, size, padding="same", dilation=dilation, padding_mode="reflect")
    return nn.Sequential(conv, nn.ReLU(), nn.BatchNorm1d(outputs))


class Block(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.before, self.after = layer(WIDTH, WIDTH), layer(WIDTH, WIDTH)
        self.scales = nn.ModuleList(
            layer(WIDTH // SCALE, WIDTH // SCALE, 3, dilation) for _ in range(SCALE - 1)
        )
        self.excite = nn.Sequential(
            nn.Conv1d(WIDTH, BOTTLENECK, 1), nn.ReLU(), nn.Conv1d(BOTTLENECK, WIDTH, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.before(x).chunk(SCALE, 1))
        for index, scale in enumerate(self.scales, 1):
            parts[index] = scale(parts[index] + parts[index - 1] if index > 1 else parts[index])
        y = self.after(torch.cat(parts, 1))
        return torch.addcmul(x, y, self.excite(y.mean(2, keepdim=True)))


class Ecapa(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mel, self.window = torch.rand(BANDS, FRAME // 2 + 1), torch.hamming_window(FRAME)
        self.entry = layer(BANDS, WIDTH, 5)
        self.blocks = nn.ModuleList(Block(dilation) for dilation in (2, 3, 4))
        self.join = layer(3 * WIDTH, 3 * WIDTH)
        self.attend = nn.Sequential(
            layer(9 * WIDTH, BOTTLENECK), nn.Tanh(), nn.Conv1d(BOTTLENECK, 3 * WIDTH, 1)
        )
        self.last = nn.Sequential(nn.BatchNorm1d(6 * WIDTH), nn.Conv1d(6 * WIDTH, 192, 1))

    def forward(self, samples: Tensor) -> Tensor:
        spectrum = torch.stft(samples, FRAME, HOP, window=self.window, return_complex=True)
        x = (self.mel @ spectrum.abs().square()).clamp_min(1e-10).log()
        outputs = [self.entry(x - x.mean(2, keepdim=True))]
        for block in self.blocks:
            outputs.append(block(outputs[-1]))
        x = self.join(torch.cat(outputs[1:], 1))
        context = moments(x, torch.tensor(1 / x.shape[2])).expand(-1, -1, x.shape[2])
        return torch.as_tensor(self.last(moments(x, self.attend(torch.cat([x, context], 1)).softmax(2))))


def moments(x: Tensor, weights: Tensor) -> Tensor:
    mean = (weights * x).sum(2, keepdim=True)
    return torch.cat([mean, (weights * (x - mean).square()).sum(2, keepdim=True).clamp_min(1e-12).sqrt()], 1)


def load_ecapa() -> Callable[[Samples], object]:
    """From 16 kHz samples to an embedding, features included. Sets torch to one thread."""
    torch.set_num_threads(1)
    network = Ecapa().eval()

    def embed(samples: Samples) -> object:
        with torch.inference_mode():
            return network(torch.tensor(samples)[None])

    return embed
