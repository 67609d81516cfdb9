import io
import pickle
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from voxseal_biometrics.encoders.state_dicts import read_state_dict
from voxseal_errors import InputError

WHOLE = torch.arange(24.0).reshape(4, 6)
STATE = {
    "whole": WHOLE,
    "view": WHOLE.T[1:, ::2],
    "half": WHOLE.half(),
    "double": WHOLE.double(),
    "count": torch.tensor(7),
}
both_formats = pytest.mark.parametrize("archive", [True, False], ids=["zip", "legacy"])


def saved(value, *, archive=True):
    torch.save(value, file := io.BytesIO(), _use_new_zipfile_serialization=archive)
    return file.getvalue()


def rezipped(content, changes, compression=zipfile.ZIP_STORED):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w", compression) as new,
    ):
        for name in old.namelist():
            new.writestr(name, changes.get(name.partition("/")[2], old.read(name)))
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="weights.pt"):
        (tmp_path / name).write_bytes(content)
        return read_state_dict(tmp_path / name)

    return read


def assert_equal(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_array_equal(found[name], value.numpy(), strict=True)


def assert_refused(read, content, name="weights.pt"):
    with pytest.raises(InputError, match="is damaged, or holds more than plain weights"):
        read(content, name)


@pytest.mark.parametrize("name", ["campplus", "ge2e"])
def test_a_published_checkpoint_is_read_as_torch_reads_it(name, weights):
    expected = torch.load(weights[name], map_location="cpu", weights_only=True)
    assert_equal(read_state_dict(weights[name]), expected.get("model_state", expected))


@both_formats
def test_views_number_types_and_a_modules_own_state_are_read(read, archive):
    assert_equal(read(saved(STATE, archive=archive)), STATE)
    state = torch.nn.BatchNorm1d(3).state_dict()
    assert_equal(read(saved({"step": 3, "model_state": state}, archive=archive)), state)


def test_safetensors_are_read_unless_they_are_damaged(read, tmp_path):
    save_file({"whole": WHOLE}, path := tmp_path / "own.safetensors")
    assert_equal(read_state_dict(path), {"whole": WHOLE})
    assert_refused(read, path.read_bytes()[:-1], "cut.safetensors")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read the weights .*absent\.pt"):
        read_state_dict(tmp_path / "absent.pt")


def test_no_code_in_a_file_is_run(read, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    traps = [saved({"weight": Trap()}, archive=archive) for archive in (True, False)]
    traps += [pickle.dumps(Trap(), protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    for trap in traps:
        assert_refused(read, trap)
    assert not (tmp_path / "sprung").exists()


@both_formats
def test_a_file_that_is_cut_short_is_refused(read, archive):
    content = saved(STATE, archive=archive)
    for length in range(0, len(content), 8):
        assert_refused(read, content[:length])


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")  # From pickletools, reading text opcodes.
@both_formats
def test_changed_bytes_give_weights_or_a_refusal_and_no_other_error(read, archive):
    content, chance, readable = saved(STATE, archive=archive), random.Random(0), 0
    for _ in range(1000):
        changed = bytearray(content)
        changed[chance.randrange(len(content))] = chance.randrange(256)
        with suppress(InputError):
            readable += all(len(value.tobytes()) <= len(content) for value in read(changed).values())
    assert 0 < readable < 1000


def test_a_tensor_cannot_reach_beyond_its_storage(read):
    content = saved({"whole": WHOLE})
    assert_equal(read(rezipped(content, {})), {"whole": WHOLE})
    assert_refused(read, rezipped(content, {"data/0": bytes(4 * 23)}))


def test_a_small_file_cannot_claim_much_memory(read):
    assert_refused(read, saved({"repeated": torch.zeros(8).expand(8, 8, 8, 8)}))
    assert_refused(read, saved(dict.fromkeys("abc", torch.zeros(10**4))))
    assert_refused(read, rezipped(saved({"whole": WHOLE}), {"version": bytes(10**6)}, zipfile.ZIP_DEFLATED))


def test_big_endian_numbers_are_refused(read):
    assert_refused(read, rezipped(saved(STATE), {"byteorder": b"big"}))


def test_a_container_cannot_be_a_key(read):
    assert_refused(read, saved({("whole",): WHOLE}))
    key = pickle.EMPTY_TUPLE + pickle.TUPLE1 * 300_000
    assert_refused(read, pickle.EMPTY_DICT + key + pickle.NONE + pickle.SETITEM + pickle.STOP)
