"""A suspect that is an ONNX file, whose one input is a 16 kHz waveform or Kaldi's filter banks."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from voxseal_biometrics.audio import load
from voxseal_biometrics.encoders.network import Features
from voxseal_biometrics.features import kaldi_bank
from voxseal_biometrics.graphs.runtime import open_session
from voxseal_biometrics.speech import levelled
from voxseal_errors import InputError

_ADVICE = "wrap it in a Python callable that feeds it"


class OnnxFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._session = open_session(path, None)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InputError(
                f"{path} is missing, or is not an ONNX model that runs here; check it"
            ) from error
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 else None
        if shape is None or len(shape) > 3 or (len(shape) == 3 and not isinstance(shape[2], int)):
            raise InputError(f"{path} takes neither a waveform nor (batch, frames, bands) alone; {_ADVICE}")
        self._input, self._batched = inputs[0].name, len(shape) > 1
        self._features = Features(kaldi_bank(shape[2])) if len(shape) == 3 else None

    def __call__(self, recording: bytes) -> Any:
        given = levelled(load(recording))
        if self._features:
            banks = self._features(torch.tensor(given)).numpy()
            given = banks - banks.mean(0)
        try:
            return np.ravel(
                self._session.run(None, {self._input: given[None] if self._batched else given})[0]
            )
        except Exception as error:
            raise InputError(f"{self._path} cannot be run on a float32 recording; {_ADVICE}") from error
