import io

import pytest

from node import lockbox
from voxseal import InputError, NotAuthorisedError


@pytest.fixture(scope="module")
def box():
    lockbox.write(file := io.BytesIO(), "wallet", "café", [b"first secret", b"other secret"])
    return file.getvalue()


def test_it_opens_with_its_passphrase_however_the_accent_was_typed(box):
    assert list(lockbox.read(io.BytesIO(box), "wallet", "cafe\u0301")) == [b"first secret", b"other secret"]
    assert b"secret" not in box


def test_a_wrong_passphrase_a_cut_and_another_kind_of_file_each_say_so(box):
    with pytest.raises(NotAuthorisedError, match="passphrase"):
        list(lockbox.read(io.BytesIO(box), "wallet", "cafe"))
    with pytest.raises(InputError, match="cut short"):
        list(lockbox.read(io.BytesIO(box[:-32]), "wallet", "café"))
    with pytest.raises(InputError, match="not a keeper backup"):
        list(lockbox.read(io.BytesIO(box), "keeper backup", "café"))
