"""The torch network that is to carry a mark, opened at its last linear layer."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders.network import Network
from voxseal_errors import InputError


class Host:
    """It takes the network over: the weights keep their values, and are frozen and moved to `device`."""

    def __init__(self, network: nn.Module, device: str) -> None:
        self.device = torch.device(device)
        self._network = network.eval().requires_grad_(False).to(self.device)
        for module in network.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
            if isinstance(module, nn.RNNBase):
                # cuDNN differentiates only in training mode, which without dropout computes the same.
                module.dropout = 0
                module.train()
        # Half the time, and its rounding is well under the differences that matter. A stranger's network
        # may compute its spectrum in ways that half precision cannot hold.
        self._half = (
            isinstance(network, Network) and device == "cpu" and torch.cpu._is_avx512_bf16_supported()
        )
        name = self._last_linear()
        self._layer = network.get_submodule(name)
        self.weight_name = f"{name}.weight"

    @property
    def weight(self) -> NDArray[np.float64]:
        """The last layer's: (outputs, inputs)."""
        return self._network.get_parameter(self.weight_name).flatten(1).double().cpu().numpy()

    def hidden(self, waveforms: Tensor) -> Tensor:
        """What the last layer is given, averaged over a clip's frames or windows: (batch, inputs)."""
        given: list[Tensor] = []
        hook = self._layer.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0]))
        with hook, torch.autocast("cpu", torch.bfloat16, enabled=self._half):
            self._network(waveforms.to(self.device))
        inputs = given[-1].mT if isinstance(self._layer, nn.Conv1d) else given[-1]
        return inputs.float().reshape(len(waveforms), -1, inputs.shape[-1]).mean(1)

    def _last_linear(self) -> str:
        called: list[str] = []

        def note(name: str, *_: object) -> None:
            called.append(name)

        with ExitStack() as hooks:
            for name, module in self._network.named_modules():
                if isinstance(module, nn.Linear) or (
                    isinstance(module, nn.Conv1d) and module.kernel_size == (1,) and module.groups == 1
                ):
                    hooks.enter_context(module.register_forward_pre_hook(partial(note, name)))
            self._network(torch.linspace(0, 1000, 2 * RATE, device=self.device).sin()[None])
        if not called:
            raise InputError(
                "a mark is written into a last nn.Linear or 1-wide nn.Conv1d; give the model one"
            )
        return called[-1]
