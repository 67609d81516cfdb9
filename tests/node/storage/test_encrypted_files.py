import io
import tracemalloc

import pytest

from voxseal import InputError, NotAuthorisedError
from voxseal._internal.keystore import Keystore
from voxseal_node.folder import KeeperSettings
from voxseal_node.keeper import backup
from voxseal_node.storage import encrypted_files


@pytest.fixture(scope="module")
def box():
    encrypted_files.write(file := io.BytesIO(), "wallet", "café", [b"first secret", b"other secret"])
    return file.getvalue()


def test_it_opens_with_its_passphrase_however_the_accent_was_typed(box):
    assert list(encrypted_files.read(io.BytesIO(box), "wallet", "cafe\u0301")) == [
        b"first secret",
        b"other secret",
    ]
    assert b"secret" not in box


def test_a_wrong_passphrase_a_cut_and_another_kind_of_file_each_say_so(box):
    with pytest.raises(NotAuthorisedError, match="passphrase"):
        list(encrypted_files.read(io.BytesIO(box), "wallet", "cafe"))
    with pytest.raises(InputError, match="cut short"):
        list(encrypted_files.read(io.BytesIO(box[:-32]), "wallet", "café"))
    with pytest.raises(InputError, match="not a keeper backup"):
        list(encrypted_files.read(io.BytesIO(box), "keeper backup", "café"))


def boxed(path, kind, chunks):
    with path.open("wb") as file:
        encrypted_files.write(file, kind, "café", chunks)
    return path


def test_a_wallets_backup_from_a_newer_version_says_so_and_restores_nothing(tmp_path):
    file = boxed(tmp_path / "backup", "wallet backup", [b'{"version": 3}'])
    with pytest.raises(InputError, match="newer Voxseal"):
        Keystore(tmp_path / "home", lambda _: "café").restore(file)
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    "tables",
    [
        [b'["keeper_99"]'],
        [b'["keeper_1"]', b'{"table": "marks", "rows": [{"name": "a", "value": %d}]}' % 2**64],
    ],
    ids=["newer", "damaged"],
)
def test_a_keepers_backup_that_opens_and_cannot_be_loaded_says_so_and_restores_nothing(tmp_path, tables):
    settings = KeeperSettings(url="http://127.0.0.1").model_dump_json().encode()
    file = boxed(tmp_path / "backup", "keeper backup", [settings, *tables])
    with pytest.raises(InputError, match="newer Voxseal"):
        backup.restore(file, tmp_path / "keeper", "café", None)
    assert not (tmp_path / "keeper").exists()


def test_a_damaged_length_takes_no_more_memory_than_the_file(box, tmp_path):
    (path := tmp_path / "box").write_bytes(box[:-32] + b"\xff" + box[-31:] + b"!")
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        list(encrypted_files.read_file(path, "wallet", "café"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**24
