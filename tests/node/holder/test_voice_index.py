"""The cache of scans, on a chain whose blocks become final late and can be replaced."""

import pytest

from voxseal_errors import UnavailableError
from voxseal_node.chain.ledger import Anchoring
from voxseal_node.chain.rpc import Block
from voxseal_node.holder.voice_index import VoiceIndex

HOLDER = "0x" + "11" * 20


class Chain:
    """Answers ten blocks to a page."""

    def __init__(self, *blocks):
        self.blocks, self.final, self.latest, self.fails_at, self.read = list(blocks), 90, 100, None, []

    def finalized_block(self):
        return Block(self.final, 0)

    def latest_block(self):
        return Block(self.latest, 0)

    def anchorings(self, _, first, last):
        for start in range(first, last + 1, 10):
            if start == self.fails_at:
                raise UnavailableError("the connection dropped")
            self.read += (page := range(start, min(start + 10, last + 1)))
            yield page[-1], [Anchoring(f"0x{block:064x}", block) for block in self.blocks if block in page]


@pytest.fixture
def scan(embedded, tmp_path):
    network = embedded.network.model_copy(update={"first_block": 0})
    return lambda chain: [one.block for one in VoiceIndex(tmp_path / "scans", network, chain).held_by(HOLDER)]


def test_only_blocks_that_a_reorg_could_replace_are_read_again(scan):
    chain = Chain(5, 90, 95)
    assert scan(chain) == [5, 90, 95]
    chain.blocks[-1], chain.read = 91, []
    assert scan(chain) == [5, 90, 91]
    assert chain.read == list(range(91, 101))


def test_an_interrupted_scan_resumes(scan):
    chain = Chain(5, 60)
    chain.fails_at = 50
    with pytest.raises(UnavailableError):
        scan(chain)
    chain.fails_at = None
    assert scan(chain) == [5, 60]
    assert chain.read == list(range(101))


def test_a_cache_that_is_damaged_or_cannot_be_written_changes_no_answer(scan, tmp_path):
    assert scan(Chain(5)) == [5]
    (file,) = tmp_path.glob("scans/*/*")
    file.write_text(file.read_text()[:-9])
    assert scan(Chain(5)) == [5]
    file.unlink()
    file.parent.rmdir()
    file.parent.touch()
    assert scan(Chain(5)) == [5]
