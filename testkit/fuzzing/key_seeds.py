"""Files that hold keys. Both the encrypted file and what is inside it are changed."""

import io
import json
import shutil
from pathlib import Path

from testkit.fuzzing.harness import Harness
from testkit.fuzzing.seeds import FileSeed, on_disk, overwrite
from voxseal._internal.keystore import Keystore, Record
from voxseal_node import folder as node_folder
from voxseal_node.folder import KeeperSettings
from voxseal_node.keeper import backup
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH
from voxseal_node.storage import encrypted_files

_PASSPHRASE = "correct horse"


def wallets(_: Harness, folder: Path) -> FileSeed:
    _wallet(folder)
    parts = {"wallet.json": (folder / "wallet.json").read_bytes()}
    return on_disk(folder, parts, lambda _: next(_keystore(folder).keys("label")))


def wallet_backups(_: Harness, folder: Path) -> FileSeed:
    def read(name: str, data: bytes) -> None:
        (folder / "restored" / "wallet.json").unlink(missing_ok=True)
        overwrite(file, data if name == "backup" else _boxed("wallet backup", [data]))
        _keystore(folder / "restored").restore(file)

    _wallet(folder).back_up(file := folder / "backup")
    return FileSeed({"backup": file.read_bytes(), "inside.json": (folder / "wallet.json").read_bytes()}, read)


def keeper_backups(harness: Harness, folder: Path) -> FileSeed:
    """Restoring builds two databases, so most cases change the encrypted file, which is refused before that."""

    def read(name: str, data: bytes) -> None:
        shutil.rmtree(folder / "restored", ignore_errors=True)
        overwrite(
            file, _boxed("keeper backup", [*(inside | {name: data}).values()]) if name in inside else data
        )
        backup.restore(file, folder / "restored", _PASSPHRASE, None)

    backup.back_up(harness.rig.keeper_folders[-1], file := folder / "backup", _PASSPHRASE)
    chunks = list(map(_first_rows, encrypted_files.read_file(file, "keeper backup", _PASSPHRASE)))
    inside = {f"{number}.json": chunk for number, chunk in enumerate(chunks)}
    return FileSeed(
        {"backup": _boxed("keeper backup", chunks)} | inside, read, [50 * len(inside)] + [1] * len(inside)
    )


def node_settings(harness: Harness, folder: Path) -> FileSeed:
    parts = {"node.json": (harness.rig.keeper_folders[0] / "node.json").read_bytes()}
    return on_disk(folder, parts, lambda _: node_folder.read(folder, KeeperSettings).card)


def _first_rows(chunk: bytes) -> bytes:
    match json.loads(chunk):
        case {"table": table, "rows": rows}:
            return json.dumps({"table": table, "rows": rows[:3]}).encode()
    return chunk


def _keystore(home: Path) -> Keystore:
    return Keystore(home, lambda _: _PASSPHRASE)


def _wallet(home: Path) -> Keystore:
    where = {"chain_id": 1, "contract": ZERO_ADDRESS, "enrollment": ZERO_HASH, "services": [ZERO_ADDRESS]}
    keystore = _keystore(home)
    keystore.save(
        Record(
            name="alice",
            holder=next(keystore.keys("label")).address,
            key_label="label",
            witnessed=False,
            **where,
        )
    )
    return keystore


def _boxed(kind: str, chunks: list[bytes]) -> bytes:
    encrypted_files.write(box := io.BytesIO(), kind, _PASSPHRASE, chunks)
    return box.getvalue()
