import os
import stat
from types import SimpleNamespace

import pytest

from voxseal_node.storage import files


def test_a_file_is_synced_and_then_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: synced.append(stat.S_IFMT(os.fstat(descriptor).st_mode))
    )
    with files.replacing(tmp_path / "file") as file:
        file.write(b"new")
    assert synced == [stat.S_IFREG, stat.S_IFDIR]


def test_a_file_is_written_on_windows_which_cannot_open_a_folder(tmp_path, monkeypatch):
    def open_as_windows_does(path, *arguments, open_file=os.open):
        if path == tmp_path:
            raise PermissionError(13, "Permission denied")
        return open_file(path, *arguments)

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "open", open_as_windows_does)
    with files.replacing(tmp_path / "file") as file:
        file.write(b"new")
    assert (tmp_path / "file").read_bytes() == b"new"


def test_a_write_that_fails_leaves_the_old_content_and_no_draft(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as file:
        file.write(b"half of the n")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
