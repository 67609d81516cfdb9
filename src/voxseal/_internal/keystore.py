"""The wallet's file, which holds one encrypted seed and each name's enrollments, and the keys derived from it."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError

from voxseal._internal.storage_errors import storage_errors
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.holder.signers import Account, Signer
from voxseal_node.protocol.sealing import derive
from voxseal_node.protocol.signing import Domain, Key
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
        self._unlocked: tuple[bytes, str] | None = None

    def read(self) -> Contents:
        return _read(self._path)

    def save(self, record: Record) -> None:
        with self._editing() as contents:
            known = {record.enrollment: record for record in contents.records}
            contents.records = list((known | {record.enrollment: record}).values())

    def key(self, label: str) -> Key:
        return Key(derive(self._unlock()[0], f"holder {label}"))

    @storage_errors()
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
        opened = b"".join(encrypted_files.read_file(backup, "wallet backup", self._ask_passphrase(False)))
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
        """The seed, which is made on first use, and the passphrase."""
        if self._unlocked is None:
            sealed = self.read().seed
            passphrase = self._ask_passphrase(sealed is None)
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
        with storage_errors():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock")):
                contents = self.read()
                yield contents
                files.write_message(self._path, contents)


class Keyring:
    """A keystore's records and accounts on one network, with the outside signer if there is one."""

    def __init__(self, keystore: Keystore, signer: Signer | None, domain: Domain) -> None:
        self._keystore = keystore
        self._signer = signer
        self._domain = domain

    def save(self, record: Record) -> None:
        self._keystore.save(record)

    def records(self, name: str | None = None) -> list[Record]:
        """Of one name or of all, oldest first."""
        return [
            record
            for record in self._keystore.read().records
            if Domain(record.chain_id, record.contract) == self._domain and name in (None, record.name)
        ]

    def history(self, name: str) -> list[Record]:
        """Like `records`, but a name that has none is refused."""
        if records := self.records(name):
            return records
        raise NotAuthorisedError(f"{name!r} is not enrolled on this network from this wallet; enroll first")

    def current(self, name: str) -> Record:
        """The name's latest enrollment that finished."""
        for record in reversed(self.history(name)):
            if record.complete:
                return record
        raise NotAuthorisedError(f"enrolling {name!r} did not finish; enroll again")

    def new_key_label(self) -> str | None:
        """Each name gets an unrelated key, so that services cannot link a person by address."""
        return None if self._signer else os.urandom(16).hex()

    def account_for(self, label: str | None) -> Account:
        source = self._signer if label is None else self._keystore.key(label)
        if source is None:
            raise InputError("this enrollment belongs to an outside account; pass its signer to the wallet")
        return Account.of(source, self._domain)

    def account(self, record: Record) -> Account:
        account = self.account_for(record.key_label)
        if account.address != record.holder:
            raise NotAuthorisedError(f"this enrollment belongs to {record.holder}; use that account's signer")
        return account
