"""The wallet's file, which holds its encrypted seed and each name's enrollments, and the keys derived from the seed."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from voxseal._internal.storage_errors import storage_errors
from voxseal_errors import InputError
from voxseal_node.protocol.sealing import derive
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import Address, Blob, Count, Hash
from voxseal_node.storage import encrypted_files, files

AskPassphrase = Callable[[bool], str]
"""Returns the passphrase. Its argument says whether a new one is being chosen."""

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
    """The first is the one enrolled with. The chain says which have a consent."""
    revoked: list[Address] = []
    """Part of the format, and not read: keepers report the revocations that nobody relayed."""
    witnessed: bool
    complete: bool = False
    """Whether this wallet has seen it in use. Until then it may have been cancelled or interrupted."""


class Contents(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1, 2] = 1
    seed: Blob | None = None
    """New keys come from this one."""
    other_seeds: list[Blob] = Field(default=[], exclude_if=lambda seeds: not seeds)
    """From backups of other wallets. They make the version 2."""
    records: list[Record] = []

    @property
    def seeds(self) -> list[bytes]:
        return [self.seed, *self.other_seeds] if self.seed else []

    @property
    def has_names(self) -> bool:
        return any(record.complete and record.key_label for record in self.records)


def known_names(home: Path) -> dict[Hash, str]:
    """The name of each enrollment in the wallet in `home`, if there is one. No passphrase is needed."""
    return {record.enrollment: record.name for record in _read(home / _FILE).records}


@storage_errors()
def _read(path: Path) -> Contents:
    try:
        path.stat()  # Not `exists`, which would take a home that cannot be searched for an empty one.
    except FileNotFoundError:
        return Contents()
    return files.read_message(path, Contents, "the wallet (to restore a backup, first move it aside)")


class Keystore:
    """The file, for every network. The passphrase is asked for once, when a key is first needed."""

    def __init__(self, home: Path, ask_passphrase: AskPassphrase) -> None:
        self._path = home / _FILE
        self._ask_passphrase = ask_passphrase
        self._passphrase: str | None = None
        self._opened: dict[bytes, bytes] = {}

    def read(self) -> Contents:
        return _read(self._path)

    def save(self, record: Record) -> None:
        """As the latest."""
        with self._editing() as contents:
            contents.records = [*(r for r in contents.records if r.enrollment != record.enrollment), record]

    def keys(self, label: str) -> Iterator[Key]:
        """The key with this label from each seed. The first seed is made on first use."""
        for sealed in self.read().seeds or [self._make_seed()]:
            yield Key(derive(self._open(sealed), f"holder {label}"))

    @contextmanager
    def enrolling(self, name: str) -> Iterator[None]:
        lock = FileLock(self._path.with_name("locks") / hashlib.sha256(name.encode()).hexdigest())
        with storage_errors():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                raise InputError(f"{name} is already being enrolled; wait for that to end") from None
        with held:
            yield

    @storage_errors()
    def back_up(self, out: Path) -> None:
        """The names are encrypted too, under the wallet's passphrase."""
        if not self._path.exists():
            raise InputError("there is no wallet to back up; enroll first")
        files.unused(out)
        passphrase = self._unlock()
        with files.replacing(out) as file:
            encrypted_files.write(file, "wallet backup", passphrase, [self.read().model_dump_json().encode()])

    def restore(self, backup: Path, passphrase: str | None = None) -> int:
        """Add what the backup has and this wallet lacks. Returns how many enrollments that was."""
        passphrase = self._ask_passphrase(False) if passphrase is None else passphrase
        try:
            saved = Contents.model_validate_json(
                b"".join(encrypted_files.read_file(backup, "wallet backup", passphrase))
            )
        except ValidationError:
            raise InputError(
                f"{backup} is damaged, or from a newer Voxseal; upgrade, or use another copy"
            ) from None
        if set(saved.seeds) - set(seeds := self.read().seeds) and seeds:
            self._unlock()  # Nobody is prompted while the file is locked.
        with self._editing() as contents:
            self._add_seeds(contents, saved, passphrase)
            # The backup's order comes first, which keeps each name's latest last whichever copy is newer.
            merged = {record.enrollment: record for record in saved.records}
            merged |= {r.enrollment: r for r in contents.records if r.complete or r.enrollment not in merged}
            added = len(merged) - len(contents.records)
            contents.records = list(merged.values())
        return added

    def _add_seeds(self, contents: Contents, saved: Contents, passphrase: str) -> None:
        """A guardian's wallet can join any other. Two that both have names could confuse two people."""
        if not contents.seed:
            contents.seed, contents.other_seeds = saved.seed, saved.other_seeds
        elif set(saved.seeds) - set(contents.seeds):
            ours = [self._open(sealed) for sealed in contents.seeds]
            new = [seed for sealed in saved.seeds if (seed := _unseal(sealed, passphrase)) not in ours]
            if len(new) == len(saved.seeds) and contents.has_names and saved.has_names:
                raise InputError("this home has another wallet; restore into an empty VOXSEAL_HOME")
            contents.other_seeds = [*contents.other_seeds, *(_seal(seed, self._unlock()) for seed in new)]
        contents.version = 2 if contents.other_seeds else 1

    def _unlock(self) -> str:
        """The passphrase, once it has opened the seed."""
        self._open(self.read().seed or self._make_seed())
        assert self._passphrase is not None
        return self._passphrase

    def _make_seed(self) -> bytes:
        self._passphrase = self._ask_passphrase(True)
        sealed = _seal(seed := os.urandom(32), self._passphrase)
        self._opened[sealed] = seed
        with self._editing() as contents:
            contents.seed = contents.seed or sealed
            return contents.seed

    def _open(self, sealed: bytes) -> bytes:
        if sealed not in self._opened:
            passphrase = self._ask_passphrase(False) if self._passphrase is None else self._passphrase
            self._opened[sealed], self._passphrase = _unseal(sealed, passphrase), passphrase
        return self._opened[sealed]

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        with storage_errors():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock")):
                contents = self.read()
                yield contents
                files.write_message(self._path, contents)


def _seal(seed: bytes, passphrase: str) -> bytes:
    encrypted_files.write(box := io.BytesIO(), "wallet", passphrase, [seed])
    return box.getvalue()


def _unseal(sealed: bytes, passphrase: str) -> bytes:
    return b"".join(encrypted_files.read(io.BytesIO(sealed), "wallet", passphrase))
