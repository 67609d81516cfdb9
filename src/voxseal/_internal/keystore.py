"""The wallet's file: one encrypted seed, and which enrollments each name has had."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from voxseal_errors import InputError
from voxseal_node.protocol.sealing import derive
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import Address, Blob, Count, Hash
from voxseal_node.storage import encrypted_files, files

AskPassphrase = Callable[[bool], str]
"""Told whether the passphrase is a new one."""


_FILE = "wallet.json"


class Record(BaseModel):
    """One enrollment. Erased ones stay, so that their receipts can still be read."""

    model_config = ConfigDict(extra="forbid")

    name: str
    chain_id: Count
    contract: Address
    enrollment: Hash
    holder: Address
    key_label: str | None
    """What the holder's key is derived from, or None for an outside signer."""
    services: list[Address]
    """Every verifier ever granted a consent. The first is the one enrolled with."""
    revoked: list[Address] = []
    """Kept here as well, so that renewing cannot revive a consent whose revocation nobody relayed."""
    witnessed: bool
    complete: bool = False
    """Until then, enrolling may have been interrupted, and whatever reached the chain is erased next time."""


class Contents(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    seed: Blob | None = None
    records: list[Record] = []


def known_names(home: Path) -> dict[Hash, str]:
    """Of every enrollment in the wallet there, if there is one. They need no passphrase."""
    return {record.enrollment: record.name for record in _read(home / _FILE).records}


def _read(path: Path) -> Contents:
    what = "the wallet (to restore a backup, first move it aside)"
    return files.read_message(path, Contents, what) if path.exists() else Contents()


class Keystore:
    def __init__(self, home: Path, ask: AskPassphrase) -> None:
        self._path = home / _FILE
        self._ask = ask
        self._unlocked: tuple[bytes, str] | None = None

    def read(self) -> Contents:
        return _read(self._path)

    def save(self, record: Record) -> None:
        with self._editing() as contents:
            known = {record.enrollment: record for record in contents.records}
            contents.records = list((known | {record.enrollment: record}).values())

    def key(self, label: str) -> Key:
        return Key(derive(self._unlock()[0], f"holder {label}"))

    def back_up(self, out: Path) -> None:
        """The names are encrypted too, under the wallet's passphrase."""
        if not self._path.exists():
            raise InputError("there is no wallet to back up; enroll first")
        files.unused(out)
        _, passphrase = self._unlock()
        with files.replacing(out) as file:
            encrypted_files.write(file, "wallet backup", passphrase, [self.read().model_dump_json().encode()])

    def restore(self, backup: Path) -> int:
        """Add what the backup has and this wallet lacks. Returns how many enrollments that was."""
        opened = b"".join(encrypted_files.read_file(backup, "wallet backup", self._ask(False)))
        try:
            saved = Contents.model_validate_json(opened)
        except ValidationError:
            raise InputError(
                f"{backup} is damaged, or from a newer Voxseal; upgrade, or use another copy"
            ) from None
        with self._editing() as contents:
            if contents.seed not in (None, saved.seed):
                raise InputError("this home has another wallet; restore into an empty VOXSEAL_HOME")
            # The backup's order comes first, which keeps each name's latest last whichever copy is newer.
            merged = {record.enrollment: record for record in saved.records}
            merged |= {r.enrollment: r for r in contents.records if r.complete or r.enrollment not in merged}
            added = len(merged) - len(contents.records)
            contents.seed, contents.records = saved.seed, list(merged.values())
        return added

    def _unlock(self) -> tuple[bytes, str]:
        if self._unlocked is None:
            sealed = self.read().seed
            passphrase = self._ask(sealed is None)
            if sealed is None:
                encrypted_files.write(box := io.BytesIO(), "wallet", passphrase, [os.urandom(32)])
                with self._editing() as contents:
                    sealed = contents.seed = contents.seed or box.getvalue()
            self._unlocked = (
                b"".join(encrypted_files.read(io.BytesIO(sealed), "wallet", passphrase)),
                passphrase,
            )
        return self._unlocked

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot create {self._path.parent}: {error.strerror}") from None
        with FileLock(self._path.with_suffix(".lock")):
            contents = self.read()
            yield contents
            files.write_message(self._path, contents)
