"""What Kubo reports with status 200."""

from contextlib import closing

import pytest

from testkit.environment import require
from testkit.processes import Family, eventually
from testkit.programs import IPFS, KuboDaemon, answers
from voxseal_node.protocol.cids import cid_of
from voxseal_node.storage.blocks import KuboError


def test_a_block_that_another_pin_holds_may_stay_but_one_that_cannot_be_deleted_is_an_error(tmp_path):
    require(IPFS, "run `make test`")
    held, stuck = b"part of someone's folder", b"on a failing disk"
    (tmp_path / "file").write_bytes(held)
    with closing(Family(tmp_path)) as family:
        kubo = KuboDaemon(family, tmp_path / "kubo")
        kubo.start([])
        eventually(lambda: answers(kubo.blocks.ping))
        kubo.ipfs("add", "--cid-version=1", "--wrap-with-directory", tmp_path / "file")
        for block in (held, stuck):
            kubo.blocks.pin(block)

        kubo.blocks.remove(cid_of(held))
        assert kubo.stored(cid_of(held)) == held

        (file,) = [file for file in kubo.folder.rglob("*.data") if file.read_bytes() == stuck]
        file.unlink()
        (file / "in the way").mkdir(parents=True)
        with pytest.raises(KuboError, match="did not remove"):
            kubo.blocks.remove(cid_of(stuck))
