"""A system that no pack can hold, kept as system.json and system.safetensors for `evaluate` and `compare`."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from voxseal_biometrics.audio import Audio, load
from voxseal_biometrics.checkpoints import hash_of
from voxseal_biometrics.detection import VoiceDetector
from voxseal_biometrics.pack import SYSTEM, Sha256, write_folder
from voxseal_biometrics.training.fusion import assemble
from voxseal_biometrics.training.hearing import heard
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.recipe import Recipe
from voxseal_biometrics.training.states import read_state, state_bytes
from voxseal_biometrics.training.system import Recogniser
from voxseal_errors import InputError

STATE = "system.safetensors"
_DEVIATIONS = 5


class Scale(BaseModel):
    """Brings any back end's scores between -1 and 1 in the same order, with strangers about 0."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: float
    spread: float = Field(gt=0)

    def __call__(self, scores: Scores) -> Scores:
        return np.asarray(np.arctan((scores - self.centre) / (_DEVIATIONS * self.spread)) * 2 / np.pi)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    name: str
    recipe: Recipe
    unservable: str
    scale: Scale
    threshold: float
    false_accept_rate: float
    product: Sha256 | None = None
    """The licence of the model that it started from, which any pack made from it needs in turn."""
    state_sha256: Sha256 = "0" * 64


@dataclass(frozen=True)
class Template:
    """As with a model's vectors, `template @ probe` is the score."""

    system: "StoredSystem"
    enrolled: Any = field(repr=False)

    def __matmul__(self, probe: Any) -> float:
        return float(self.system.scores([self], probe)[0])


class StoredSystem:
    """It is used as a model is, on the CPU: accept when `template @ probe >= threshold`."""

    workers = 1

    def __init__(self, record: Record, recogniser: Recogniser) -> None:
        self.record, self.recogniser = record, recogniser
        self.name, self.threshold = record.name, record.threshold
        self.text_dependent = record.recipe.text_dependent
        self._detector = VoiceDetector()

    def embed(self, audio: Audio, *, channel: int | None = None) -> Any:
        samples = heard(load(audio, channel=channel), self._detector, phrase=self.text_dependent)
        return self.recogniser.encode(samples)

    def template(self, audios: Sequence[Audio], *, channel: int | None = None) -> Template:
        if isinstance(audios, str | bytes | os.PathLike) or not audios:
            raise InputError("a template is made from a list of recordings; give one or more in a list")
        return Template(
            self, self.recogniser.enroll([self.embed(audio, channel=channel) for audio in audios])
        )

    def scores(self, templates: Sequence[Template], probe: Any) -> Scores:
        return self.record.scale(self.recogniser.score([own.enrolled for own in templates], [probe])[:, 0])


def write_system(folder: Path, record: Record, recogniser: Recogniser) -> None:
    state = state_bytes(recogniser)
    record = record.model_copy(update={"state_sha256": hashlib.sha256(state).hexdigest()})
    # For its owner alone, since some back ends keep features of the training speakers' voices.
    write_folder(folder, {STATE: state, SYSTEM: record.model_dump_json(indent=2).encode() + b"\n"}, 0o700)


def load_system(folder: str | os.PathLike[str]) -> StoredSystem:
    """What `train` wrote in place of a pack."""
    folder = Path(folder).expanduser()
    try:
        record = Record.model_validate_json((folder / SYSTEM).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{folder / SYSTEM} is missing, damaged or from a newer Voxseal; copy the system again, or upgrade"
        ) from None
    if hash_of(folder / STATE) != record.state_sha256:
        raise InputError(f"{folder / STATE} is not the file that {SYSTEM} names; copy the system again")
    read_state(recogniser := assemble(record.recipe), folder / STATE)
    return StoredSystem(record, recogniser.eval())
