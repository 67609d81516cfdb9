"""The built-in models' architectures, to fine-tune or prune. Their published weights come from the source model."""

from typing import ClassVar

from torch import Tensor, nn

from voxseal_biometrics.encoders import campplus, ge2e
from voxseal_biometrics.encoders.architectures import GE2E
from voxseal_biometrics.training.neural.encoder import NeuralEncoder
from voxseal_biometrics.training.neural.layers import full_precision
from voxseal_errors import InputError


class _PublishedEncoder(NeuralEncoder):
    """`layers` is the built-in network itself."""

    takes_waveform = True
    rate = 0.0003
    architecture: ClassVar[type[nn.Module]]

    def build(self, inputs: int, channels: int) -> nn.Module:
        if self.config.model_fields_set & {"channels"} or self.width != self.defaults["width"]:
            raise InputError(f"{self.name} has its published size; remove the options width and channels")
        return self.architecture()

    def forward(self, frames: Tensor) -> Tensor:
        return super().forward(frames[..., 0])

    def matching_layers(self, source: nn.Module) -> list[nn.Module]:
        return [module for module in source.modules() if isinstance(module, self.architecture)]


class CamPlusPlus(_PublishedEncoder):
    name = "campplus"
    defaults: ClassVar = {"width": 192, "seconds": 2, "batch": 32, "speed": 0}
    architecture = campplus.CamPlusPlus


class Ge2e(_PublishedEncoder):
    name = "ge2e"
    defaults: ClassVar = {"width": GE2E.width, "seconds": 1.6, "objective": "ge2e", "speed": 0}
    architecture = ge2e.Ge2e

    def forward(self, frames: Tensor) -> Tensor:
        with full_precision(frames):
            return super().forward(frames)
