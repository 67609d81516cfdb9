"""Layers that several encoders share.

Between convolutions a tensor is (batch, channels, time, bands), with one band for a convolution over time alone.
Its memory format is channels-last, which both oneDNN and cuDNN are fastest with.
"""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.features import FRAME, HOP


class Standardise(nn.Module):
    """Normalises each feature by its mean and standard deviation over the training speech."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(inputs, affine=False)

    def forward(self, frames: Tensor) -> Tensor:
        standard: Tensor = self.norm(frames.flatten(0, 1))
        return standard.view(frames.shape)


class SpliceFrames(nn.Module):
    """Concatenates every `stride`th frame with its neighbours, `size` frames in all. The edges are repeated."""

    def __init__(self, size: int, stride: int) -> None:
        super().__init__()
        self.size, self.stride = size, stride

    def forward(self, frames: Tensor) -> Tensor:
        centres = torch.arange(0, frames.shape[1], self.stride, device=frames.device)
        indices = centres[:, None] + torch.arange(self.size, device=frames.device) - self.size // 2
        return frames[:, indices.clamp(0, frames.shape[1] - 1)].flatten(2)


class WindowedRnn(nn.Module):
    """Runs an LSTM or a GRU over windows of `steps` frames, and returns all outputs or each window's last.

    The windows are as long as the training crops, and the final one ends where the recording does.
    """

    def __init__(self, cells: nn.LSTM | nn.GRU, steps: int, *, last: bool = False) -> None:
        super().__init__()
        self.cells, self.steps, self.last = cells, steps, last

    def forward(self, frames: Tensor) -> Tensor:
        length = frames.shape[1]
        starts = torch.arange(0, length, self.steps, device=frames.device).clamp(max=length - self.steps)
        windows = frames[:, (starts[:, None] + torch.arange(self.steps, device=frames.device)).clamp(min=0)]
        # Under autocast cuDNN would run in float16, where gradients vanish.
        with full_precision(frames):
            outputs: Tensor = self.cells(windows.flatten(0, 1).float())[0]
        return (outputs[:, -1] if self.last else outputs).reshape(frames.shape[0], -1, self.cells.hidden_size)


class Conv2d(nn.Conv2d):
    """Computes a strided 1x1 convolution by subsampling first, with the same parameters and result.

    In torch 2.13 and 2.14, its own backward pass corrupts the heap on a processor without AVX-512, if the input
    is channels-last with fewer than 8 channels.
    """

    def forward(self, input: Tensor) -> Tensor:
        if self.kernel_size != (1, 1) or self.stride == (1, 1):
            return super().forward(input)
        return conv2d(avg_pool2d(input, 1, self.stride), self.weight, self.bias)


class FramesToChannels(nn.Module):
    """Frames (batch, time, inputs), each input a channel."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames.contiguous()[:, :, None].permute(0, 3, 1, 2)


class FramesToImage(nn.Module):
    """Frames (batch, time, inputs) as the one channel of an image."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames.contiguous()[..., None].permute(0, 3, 1, 2)


class ChannelsToFrames(nn.Module):
    """Back to (batch, time, bands x channels)."""

    def forward(self, signal: Tensor) -> Tensor:
        return signal.permute(0, 2, 3, 1).flatten(2)


class MeanPooling(nn.Module):
    """The mean over time."""

    def forward(self, frames: Tensor) -> Tensor:
        return frames.mean(1)


class StatisticsPooling(nn.Module):
    """The mean and the standard deviation over time."""

    def forward(self, frames: Tensor) -> Tensor:
        mean = frames.mean(1)
        # A variance has no gradient along the mean, and a product is far quicker than a power in bfloat16.
        centred = frames - mean.detach()[:, None]
        variance = (centred * centred).sum(1) / frames.shape[1]
        # The floor keeps the gradient finite where a channel never fires.
        return torch.cat([mean, (variance + 1e-5).sqrt()], 1)


def frame_count(seconds: float) -> int:
    """The number of 25 ms frames, one every 10 ms."""
    return (round(seconds * RATE) - FRAME) // HOP + 1


def full_precision(signal: Tensor) -> AbstractContextManager[object]:
    """Leaves autocast only if it is on, so that an exported graph holds no trace of it."""
    device = signal.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()


def tdnn_block(
    inputs: int, outputs: int, size: int = 1, *, dilation: int = 1, stride: int = 1
) -> list[nn.Module]:
    """A convolution over time, batch normalisation and ReLU."""
    padding = dilation * (size // 2)
    return _with_norm_and_relu(
        Conv2d(inputs, outputs, (size, 1), (stride, 1), (padding, 0), (dilation, 1), bias=False)
    )


def conv_block(inputs: int, outputs: int, size: int = 3, *, stride: int = 1) -> list[nn.Module]:
    """A convolution over time and frequency, batch normalisation and ReLU."""
    return _with_norm_and_relu(Conv2d(inputs, outputs, size, stride, size // 2, bias=False))


def embedding_head(inputs: int, width: int) -> list[nn.Module]:
    return [nn.BatchNorm1d(inputs), nn.Linear(inputs, width)]


def _with_norm_and_relu(convolution: nn.Conv2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]
