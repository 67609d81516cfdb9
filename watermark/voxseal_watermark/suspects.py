"""A suspect: a model, an ONNX file, an HTTP endpoint or a function that maps recordings to some output."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import httpx
import numpy as np

from voxseal_biometrics.audio import load
from voxseal_biometrics.checkpoints import Weights
from voxseal_biometrics.features import kaldi_bank
from voxseal_biometrics.graphs.runtime import open_session
from voxseal_biometrics.model import Model, load_model
from voxseal_biometrics.speech import levelled
from voxseal_errors import AudioError, InputError, UnavailableError
from voxseal_watermark.audio import log_mel

OutputKind = Literal["embeddings", "scores", "labels", "fixed-labels"]

OUTPUT_HINT = "say what it returns with --answers"
_WRAP_IT = "wrap it in a Python callable"
_MAX_RESPONSE_BYTES = 1 << 20
_REFUSAL_STATUSES = (400, 422)
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Suspect:
    """`ask` is given WAV files as bytes, and raises AudioError if it refuses them. `answers` is its kind of output:

    embeddings     ask(audio) is a vector
    scores         ask(first, second) is a number, higher for more similar voices
    labels         ask(audio, {label: enrollment}) is the label that matches best, or None
    fixed-labels   ask(audio) is the label of the best match among the suspect's own speakers
    """

    ask: Callable[..., Any]
    answers: OutputKind = "embeddings"
    name: str = "a Python callable"


SuspectLike = Suspect | Model | Callable[..., Any] | str | os.PathLike[str]


def open_suspect(
    target: SuspectLike, answers: OutputKind = "embeddings", *, weights: Weights = None
) -> Suspect:
    """From a model, its name or its folder, an ONNX file, an http(s) address, or a callable."""
    if answers not in get_args(OutputKind):
        raise InputError(f"a suspect returns one of {', '.join(get_args(OutputKind))}, not {answers!r}")
    if isinstance(target, Suspect):
        return target
    if callable(target):
        return Suspect(target, answers)
    if isinstance(target, str) and target.lower().startswith(("http://", "https://")):
        endpoint = _Endpoint(target, answers.removeprefix("fixed-").removesuffix("s"))
        return Suspect(endpoint, answers, endpoint.name)
    if answers != "embeddings":
        raise InputError(
            f"a model or an ONNX file returns embeddings, not {answers}", hint="leave out --answers"
        )
    if isinstance(target, Model):
        return Suspect(target.embed, name=target.name)
    if Path(target).suffix.lower() == ".onnx":
        return Suspect(_OnnxFile(Path(target)), name=os.fspath(target))
    return Suspect(load_model(target, weights).embed, name=os.fspath(target))


class _Endpoint:
    """Recordings are posted as a form, and one JSON field comes back."""

    def __init__(self, url: str, field: str) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError("the suspect's address is not a URL; check it") from None
        self._field = field
        self._ssl_context = httpx.create_ssl_context()
        self.name = str(self._url.copy_with(userinfo=b"", query=None))
        """Without a password or a token, since it goes into reports."""

    def __call__(self, audio: bytes, other: bytes | dict[str, bytes] | None = None) -> Any:
        """`other` is a second recording to score, or the speakers to choose from."""
        files = {"audio": audio, **({"other": other} if isinstance(other, bytes) else other or {})}
        form = {name: (f"{name}.wav", wav, "audio/wav") for name, wav in files.items()}
        try:
            with httpx.stream(
                "POST", self._url, files=form, timeout=_TIMEOUT_SECONDS, verify=self._ssl_context
            ) as response:
                if response.status_code in _REFUSAL_STATUSES:
                    raise AudioError(f"{self.name} answered {response.status_code}")
                if not response.is_success:
                    raise UnavailableError(f"{self.name} answered {response.status_code}; check the address")
                body = next(response.iter_bytes(_MAX_RESPONSE_BYTES), b"")
        except httpx.HTTPError as error:
            raise UnavailableError(f"cannot reach {self.name} ({type(error).__name__}); try again") from None
        try:
            return json.loads(body)[self._field]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(
                f'{self.name} did not return JSON of at most 1 MiB that has "{self._field}"',
                hint=f"{OUTPUT_HINT}, or {_WRAP_IT}",
            ) from None


class _OnnxFile:
    """A graph whose one input is a 16 kHz waveform or Kaldi's filter banks."""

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
            raise InputError(f"{path} takes neither a waveform nor (batch, frames, bands) alone; {_WRAP_IT}")
        self._input, self._batched = inputs[0].name, len(shape) > 1
        self._bank = kaldi_bank(shape[2]) if len(shape) == 3 else None

    def __call__(self, recording: bytes) -> Any:
        inputs = levelled(load(recording))
        if self._bank:
            features = log_mel(inputs, self._bank)
            inputs = features - features.mean(0)
        try:
            return np.ravel(
                self._session.run(None, {self._input: inputs[None] if self._batched else inputs})[0]
            )
        except Exception as error:
            raise InputError(f"{self._path} cannot be run on a float32 recording; {_WRAP_IT}") from error
