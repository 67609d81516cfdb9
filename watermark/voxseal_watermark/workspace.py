"""The owner's folder. Whoever reads it can remove the mark or forge any copy, so only its owner may.

key                  written by keygen
panels.safetensors   the triggers and their detectors, kept before the commitment is made
model/               the marked model, with no fingerprint
claim-N.json         for a judge, one for each set
mark.json            written last: the marking is complete
licensees/ADDRESS    one empty file for each copy
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from voxseal_errors import InputError
from voxseal_watermark.pairing import Coins, derive, toss
from voxseal_watermark.writing import Panel

KEY_BYTES = 32


class Mark(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    commitment: int
    seed: str
    sets: int
    strength: float
    """The share of the full change that was written, which is as much as kept embeddings faithful."""
    cosine: float
    """Between a copy's vectors and the unmarked model's, on speech that was held out."""


@dataclass(frozen=True)
class Panels:
    unmarked: str
    """The hash of the description of the model that they were fitted to."""
    weight_name: str
    ownership: list[Panel]
    tracing: list[Panel]


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.expanduser()
        self.model, self.mark_file = folder / "model", folder / "mark.json"
        self.panels_file, self._licensees = folder / "panels.safetensors", folder / "licensees"

    def create(self) -> None:
        if os.path.lexists(self.folder):
            raise InputError(f"{self.folder} exists, and a key is never replaced; name a new folder")
        with appearing(self.folder) as draft:
            draft.mkdir(0o700)
            _write(draft / "key", secrets.token_bytes(KEY_BYTES))

    def key(self, purpose: str) -> bytes:
        advice = "name the folder that `voxseal watermark keygen` made"
        try:
            key = (self.folder / "key").read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the key in {self.folder} ({error.strerror}); {advice}") from None
        if len(key) != KEY_BYTES:
            raise InputError(f"{self.folder / 'key'} is not a watermark key; {advice}")
        return derive(key, purpose)

    def fingerprint(self, trigger_set: int, licensee: str) -> Coins:
        return toss(self.key(f"tracing {trigger_set}"), self.mark().seed, licensee)

    def claim_file(self, trigger_set: int) -> Path:
        return self.folder / f"claim-{trigger_set}.json"

    def mark(self) -> Mark:
        try:
            return Mark.model_validate_json(self.mark_file.read_bytes())
        except OSError:
            raise InputError(f"{self.folder} holds no marked model; run `voxseal watermark embed`") from None
        except ValidationError:
            raise _damaged(self.mark_file) from None

    def panels(self) -> Panels:
        try:
            with safe_open(self.panels_file, "numpy") as file:
                about = file.metadata()
                columns = [file.get_tensor(field.name) for field in fields(Panel)]
            both = [Panel(*row) for row in zip(*columns, strict=True)]
            return Panels(about["unmarked"], about["weight_name"], both[::2], both[1::2])
        except (OSError, SafetensorError):
            raise _damaged(self.panels_file) from None

    def keep_panels(self, panels: Panels) -> None:
        both = [panel for pair in zip(panels.ownership, panels.tracing, strict=True) for panel in pair]
        columns = {
            field.name: np.array([getattr(panel, field.name) for panel in both]) for field in fields(Panel)
        }
        about = {"format": "1", "unmarked": panels.unmarked, "weight_name": panels.weight_name}
        self.keep(self.panels_file, save(columns, about))

    def licensees(self) -> list[str]:
        return sorted(path.name for path in self._licensees.glob("0x*"))

    def note_licensee(self, licensee: str) -> None:
        self.keep(self._licensees / licensee, b"")

    def keep(self, path: Path, content: bytes) -> None:
        with appearing(path) as draft:
            _write(draft, content)


@contextmanager
def appearing(path: Path) -> Iterator[Path]:
    """Make a file or a folder under another name, so that `path` is whole or absent whatever happens."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
            yield (draft := Path(folder) / "draft")
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write {path} ({error.strerror}); name a new place that can be written"
        ) from None


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        path.chmod(0o600)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing, damaged or from a newer Voxseal; restore the workspace from a backup"
    )
