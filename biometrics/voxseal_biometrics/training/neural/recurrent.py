"""Recurrent encoders: the end-to-end LSTM and the CNN-GRU."""

import math
from typing import ClassVar

import torch
from torch import nn

from voxseal_biometrics.training.neural.encoder import NeuralEncoder
from voxseal_biometrics.training.neural.layers import (
    ChannelsToFrames,
    FramesToImage,
    MeanPooling,
    SpliceFrames,
    Standardise,
    WindowedRnn,
    conv_block,
    embedding_head,
    frame_count,
)


class EndToEndLstm(NeuralEncoder):
    """Heigold et al., 2016 and Wan et al., 2018: trained directly on verification, with the GE2E loss.

    Each window of a recording gives the LSTM's last output, and their projections are averaged.
    """

    name = "lstm"
    defaults: ClassVar = {"objective": "ge2e", "channels": 128}

    def build(self, inputs: int, channels: int) -> nn.Module:
        cells = nn.LSTM(2 * inputs, channels, num_layers=2, batch_first=True)
        with torch.no_grad():
            # Forget gates start open, or the last output would hardly depend on the window's beginning.
            for layer in range(cells.num_layers):
                cells.get_parameter(f"bias_hh_l{layer}")[channels : 2 * channels] = 2
        return nn.Sequential(
            Standardise(inputs),
            SpliceFrames(2, stride=2),
            WindowedRnn(cells, math.ceil(frame_count(self.config.seconds) / 2), last=True),
            MeanPooling(),
            *embedding_head(channels, self.width),
        )


class CnnGru(NeuralEncoder):
    """Ye and Yang, 2021: convolutions downsample the spectrogram, and GRUs run over the result."""

    name = "cnn-gru"

    def build(self, inputs: int, channels: int) -> nn.Module:
        maps = max(1, channels // 8)
        return nn.Sequential(
            Standardise(inputs),
            FramesToImage(),
            *conv_block(1, maps, 5, stride=2),
            *conv_block(maps, 2 * maps, stride=2),
            ChannelsToFrames(),
            WindowedRnn(
                nn.GRU(2 * maps * math.ceil(inputs / 4), channels, num_layers=2, batch_first=True),
                math.ceil(frame_count(self.config.seconds) / 4),
            ),
            MeanPooling(),
            *embedding_head(channels, self.width),
        )
