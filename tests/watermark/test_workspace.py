import shutil
import stat
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from voxseal_errors import InputError
from voxseal_watermark.workspace import Workspace, keygen


def test_a_key_is_random_and_never_replaced(tmp_path):
    keygen(tmp_path / "one")
    keygen(tmp_path / "two")
    key = (tmp_path / "one" / "key").read_bytes()
    with pytest.raises(InputError, match="never replaced"):
        keygen(tmp_path / "one")
    assert (tmp_path / "one" / "key").read_bytes() == key != (tmp_path / "two" / "key").read_bytes()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_a_key_is_private(tmp_path):
    keygen(tmp_path / "one")
    assert [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("one", "one/key")] == [0o700, 0o600]


def test_trigger_sets_are_stored_under_their_released_names(marked):
    stored, first = (
        load_file(marked.workspace / "panels.safetensors"),
        Workspace(marked.workspace).trigger_sets().tracing[0],
    )
    expected = {
        "triggers": first.triggers,
        "detectors": first.detectors,
        "pushes": first.shifts,
        "shared": first.common_shift,
        "likeness": first.gram,
    }
    assert stored.keys() == expected.keys()
    assert all(np.array_equal(stored[name][1], value) for name, value in expected.items())


def test_a_key_gives_the_claim_and_the_fingerprint_that_it_gave_when_released(marked, tmp_path):
    assert marked.claim.key == "72ab8c043e89c9eeee9057168dd43a770932531e2294fe0b8729dcf8bf730cd6"
    shutil.copy(marked.workspace / "key", tmp_path)
    (tmp_path / "mark.json").write_bytes(
        marked.mark.model_copy(update={"seed": "0x01"}).model_dump_json().encode()
    )
    fingerprint = Workspace(tmp_path).fingerprint(2, marked.licensees[0])
    assert np.packbits(fingerprint > 0).tobytes().hex() == "f248f22637e3d662c2a03d6582cb9e"
