"""A suspect: anything that answers recordings, with embeddings, scores or labels."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from voxseal_biometrics.checkpoints import Weights
from voxseal_biometrics.model import Model, load_model
from voxseal_errors import InputError

Answers = Literal["embeddings", "scores", "labels", "fixed-labels"]


@dataclass(frozen=True)
class Suspect:
    """`ask` is given WAV files as bytes, and raises AudioError if it refuses them. By `answers`:

    embeddings     ask(audio) is a vector
    scores         ask(first, second) is a number, higher for more alike voices
    labels         ask(audio, {label: enrollment}) is the label that matches best, or None
    fixed-labels   ask(audio) is the label of the best match among the suspect's own speakers
    """

    ask: Callable[..., Any]
    answers: Answers = "embeddings"
    name: str = "a Python callable"


Target = Suspect | Model | Callable[..., Any] | str | os.PathLike[str]


def open_suspect(target: Target, answers: Answers = "embeddings", *, weights: Weights = None) -> Suspect:
    """A model, its name or its folder, an ONNX file, an http(s) address, or a callable."""
    if answers not in get_args(Answers):
        raise InputError(f"a suspect answers with one of {', '.join(get_args(Answers))}, not {answers!r}")
    if isinstance(target, Suspect):
        return target
    if callable(target):
        return Suspect(target, answers)
    if isinstance(target, str) and target.lower().startswith(("http://", "https://")):
        from voxseal_watermark.endpoint import Endpoint

        endpoint = Endpoint(target, answers.removeprefix("fixed-").removesuffix("s"))
        return Suspect(endpoint, answers, endpoint.name)
    if answers != "embeddings":
        raise InputError(f"a model or an ONNX file answers with embeddings, not {answers}; leave that out")
    if isinstance(target, Model):
        return Suspect(target.embed, name=target.name)
    if Path(target).suffix.lower() == ".onnx":
        from voxseal_watermark.onnx_file import OnnxFile

        return Suspect(OnnxFile(Path(target)), name=os.fspath(target))
    return Suspect(load_model(target, weights).embed, name=os.fspath(target))
