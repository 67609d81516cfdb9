"""The owner's private folder. Whoever reads it can remove the mark or forge any copy.

key                  written by keygen
panels.safetensors   the trigger sets, saved before the commitment is made
model/               the marked model, with no fingerprint
claim-N.json         for a judge, one for each set
mark.json            written last, once the mark is complete
licensees/ADDRESS    one empty file for each copy
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from voxseal_errors import InputError
from voxseal_watermark.key_bits import KeyBits, TriggerSet, derive_key, derive_key_bits

_KEY_BYTES = 32
_TENSOR_NAMES = {
    "triggers": "triggers",
    "detectors": "detectors",
    "shifts": "pushes",
    "common_shift": "shared",
    "gram": "likeness",
}
"""Each field of a TriggerSet, and its name in format 1 of the file."""


class Mark(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    commitment: int
    seed: str
    sets: int
    strength: float
    """The share of the full weight update that was applied, which is as much as the fidelity allowed."""
    cosine: float
    """Between a copy's embeddings and the unmarked model's, on held-out speech."""


@dataclass(frozen=True)
class TriggerSets:
    unmarked: str
    """The description hash of the model that they were optimised for."""
    weight_name: str
    ownership: list[TriggerSet]
    tracing: list[TriggerSet]


def keygen(workspace: str | os.PathLike[str]) -> None:
    """Make a new private folder that holds a new key."""
    if os.path.lexists(folder := Workspace(workspace).folder):
        raise InputError(f"{folder} exists, and a key is never replaced; name a new folder")
    with atomic_path(folder) as draft:
        draft.mkdir(0o700)
        _write_private(draft / "key", secrets.token_bytes(_KEY_BYTES))


class Workspace:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = folder = Path(os.path.expanduser(folder))
        self.model, self.mark_file = folder / "model", folder / "mark.json"
        self.trigger_sets_file, self._licensees = folder / "panels.safetensors", folder / "licensees"

    def key(self, purpose: str) -> bytes:
        hint = "name the folder that `voxseal watermark keygen` made"
        try:
            key = (self.folder / "key").read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the key in {self.folder} ({error.strerror})", hint=hint) from None
        if len(key) != _KEY_BYTES:
            raise InputError(f"{self.folder / 'key'} is not a watermark key", hint=hint)
        return derive_key(key, purpose)

    def fingerprint(self, trigger_set: int, licensee: str) -> KeyBits:
        return derive_key_bits(self.key(f"tracing {trigger_set}"), self.mark().seed, licensee)

    def claim_file(self, trigger_set: int) -> Path:
        return self.folder / f"claim-{trigger_set}.json"

    def mark(self) -> Mark:
        try:
            return Mark.model_validate_json(self.mark_file.read_bytes())
        except OSError:
            raise InputError(
                f"{self.folder} holds no marked model", hint="run `voxseal watermark embed`"
            ) from None
        except ValidationError:
            raise _damaged(self.mark_file) from None

    def trigger_sets(self) -> TriggerSets:
        try:
            with safe_open(self.trigger_sets_file, "numpy") as file:
                metadata = file.metadata()
                columns = [file.get_tensor(name) for name in _TENSOR_NAMES.values()]
        except (OSError, SafetensorError):
            raise _damaged(self.trigger_sets_file) from None
        rows = [
            TriggerSet(**dict(zip(_TENSOR_NAMES, row, strict=True))) for row in zip(*columns, strict=True)
        ]
        return TriggerSets(metadata["unmarked"], metadata["weight_name"], rows[::2], rows[1::2])

    def save_trigger_sets(self, sets: TriggerSets) -> None:
        rows = [row for pair in zip(sets.ownership, sets.tracing, strict=True) for row in pair]
        columns = {
            name: np.array([getattr(row, field) for row in rows]) for field, name in _TENSOR_NAMES.items()
        }
        metadata = {"format": "1", "unmarked": sets.unmarked, "weight_name": sets.weight_name}
        write_secret(self.trigger_sets_file, save(columns, metadata))

    def licensees(self) -> list[str]:
        return sorted(path.name for path in self._licensees.glob("0x*"))

    def add_licensee(self, licensee: str) -> None:
        write_secret(self._licensees / licensee, b"")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Make a file or a folder under another name and then rename it, so that `path` is never partly written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
            yield (draft := Path(folder) / "draft")
            if draft.is_dir() and path.is_dir():
                path.rmdir()  # Windows renames nothing over a folder, even an empty one.
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write {path} ({error.strerror}); name a new place that can be written"
        ) from None


def write_secret(path: Path, content: bytes) -> None:
    """Write a file atomically, readable by its owner alone where the system has file modes."""
    with atomic_path(path) as draft:
        _write_private(draft, content)


def _write_private(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        path.chmod(0o600)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing, damaged or from a newer Voxseal; restore the workspace from a backup"
    )
