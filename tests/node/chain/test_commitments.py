import os

import pytest

from voxseal_errors import InputError
from voxseal_node.chain import commitments
from voxseal_node.chain.accounts import Payer
from voxseal_node.chain.commitments import Commitment, commit, commitment_at
from voxseal_node.chain.contracts import Call
from voxseal_node.chain.ledger import Ledger
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH, to_hex


@pytest.fixture
def ledger(embedded):
    return Ledger.of(embedded.network)


@pytest.fixture
def owner(embedded, ledger):
    return Payer(ledger.rpc, EmbeddedHome(embedded.home).spare_key())


@pytest.fixture
def digest():
    return to_hex(os.urandom(32))


def test_committing_again_gives_the_same_seed_and_sends_nothing(ledger, owner, digest):
    first = commit(ledger, owner, digest)
    head = ledger.latest_block().number
    assert (first.owner, first.digest) == (owner.address, digest)
    assert commit(ledger, owner, digest) == first == commitment_at(ledger, first.number)
    assert ledger.latest_block().number == head


def test_an_interrupted_commitment_proves_nothing_until_finished_with_the_next_blocks_hash(
    ledger, owner, digest
):
    owner.transact(ledger.commitments.build_call("commit", digest))
    number = ledger.commitments.read("count")
    with pytest.raises(InputError, match="never recorded"):
        commitment_at(ledger, number)
    owner.transact(Call(owner.address, b""))
    next_hash = ledger.rpc("eth_getBlockByNumber", "latest", False)["hash"]
    finished = commit(ledger, owner, digest)
    assert (finished.number, finished.seed) == (number, next_hash)


def test_a_commitment_left_too_long_is_made_again_and_both_count(ledger, owner, digest, monkeypatch):
    monkeypatch.setattr(commitments, "_RECORDING_BLOCKS", -2)
    owner.transact(ledger.commitments.build_call("commit", digest))
    abandoned = ledger.commitments.read("count")
    assert commit(ledger, owner, digest).number == abandoned + 1


@pytest.mark.parametrize("number", [0, -1, 2**40])
def test_an_unknown_commitment_is_refused(ledger, number):
    with pytest.raises(InputError, match="no commitment"):
        commitment_at(ledger, number)


def test_the_corrections_of_every_possible_commitment_spend_less_than_the_whole_level():
    def correction(number):
        return Commitment(number, ZERO_ADDRESS, 0, 0, ZERO_HASH, ZERO_HASH).correction

    # Corrections rise with the number, so a run's first bounds the rest of that run.
    spent, number = 0.0, 1
    while number < 2**32:
        run = 1 + number // 1000
        spent, number = spent + run / correction(number), number + run
    assert 0.95 < spent < 1
