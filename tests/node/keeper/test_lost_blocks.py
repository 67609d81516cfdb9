"""A keeper pins lost fragments again from its rows, and never one that was erased."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit.driver import ProtocolDriver, unit_vector
from testkit.embedded import embedded_rig
from voxseal_errors import UnavailableError
from voxseal_node.keeper import lost_blocks
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.protocol.consent import Erase, Erasure
from voxseal_node.transport import endpoints


@pytest.fixture(scope="module")
def rig(tmp_path_factory, campplus):
    with embedded_rig(tmp_path_factory.mktemp("blocks"), campplus) as rig:
        yield rig


class Lost:
    """An enrollment whose block the first keeper's store has lost."""

    def __init__(self, rig):
        self.rig, self.keeper = rig, rig.keepers[0]
        self.driver = ProtocolDriver(rig.network, rig.verifier.context.key)
        self.account, self.id = self.driver.enroll(unit_vector(1), terms=None)
        self.store = KeeperStore(self.keeper.context.database)
        with self.store.tables() as tables:
            self.fragment = tables.fragments.find(self.id)
        self.file = self.keeper.blocks.folder / self.fragment.cid
        self.file.unlink()

    def erase_here(self):
        with self.store.tables() as tables:
            tables.fragments.set_erased([self.id], due=0)

    def sweep(self):
        self.keeper.jobs["sweep"]()


def one_pass(rig):
    rig.advance(lost_blocks.PERIOD_SECONDS, jobs=False)
    rig.keepers[0].jobs["restore_blocks"]()


def test_a_lost_or_damaged_block_comes_back_but_a_finished_round_is_not_repeated_at_once(rig):
    lost, damaged = Lost(rig), Lost(rig)
    damaged.file.write_bytes(b"damaged")
    rig.advance(lost_blocks.PERIOD_SECONDS)
    assert [one.file.read_bytes() == one.fragment.ciphertext for one in (lost, damaged)] == [True, True]

    lost.file.unlink()
    rig.advance(0)
    assert not lost.file.exists()
    one_pass(rig)
    assert lost.file.exists()


def test_a_pass_looks_at_a_bounded_number_and_the_next_goes_on_from_there(rig, monkeypatch):
    lost, restored = [Lost(rig) for _ in range(3)], []
    monkeypatch.setattr(lost_blocks, "BATCH", 1)
    for _ in range(20):  # More than this network has fragments.
        one_pass(rig)
        restored.append(sum(one.file.exists() for one in lost))
    assert {1, 2, 3} <= set(restored)
    monkeypatch.undo()
    one_pass(rig)


def test_a_damaged_row_is_reported_and_keeps_no_other_block_lost(rig):
    first, second = sorted((Lost(rig), Lost(rig)), key=lambda one: one.id)
    with first.keeper.context.database.connection() as connection:
        connection.run("UPDATE fragments SET ciphertext = :c WHERE enrollment = :id", c=b"bad", id=first.id)
    with pytest.raises(UnavailableError, match="damaged in the database"):
        one_pass(rig)
    one_pass(rig)
    assert second.file.exists() and not first.file.exists()
    first.erase_here()


def test_a_fragment_that_was_erased_here_or_only_on_chain_stays_lost(rig):
    here, on_chain = Lost(rig), Lost(rig)
    message = Erase(enrollment=here.id, deadline=rig.clock() + 600)
    erasure = Erasure(message=message, signer=here.account.address, signature=here.account.sign(message))
    here.driver.keeper(0).call(endpoints.ERASE, erasure)
    with rig.keepers_down(0):
        on_chain.driver.client.erase(on_chain.account, on_chain.id, on_chain.driver.key.address)
    one_pass(rig)
    assert not here.file.exists() and not on_chain.file.exists()


def test_a_sweep_just_after_the_loss_was_noticed_leaves_no_block(rig, monkeypatch):
    lost = Lost(rig)
    has = lost.keeper.blocks.has

    def swept_meanwhile(cid):
        if cid == lost.fragment.cid:
            lost.erase_here()
            lost.sweep()
        return has(cid)

    monkeypatch.setattr(lost.keeper.blocks, "has", swept_meanwhile)
    one_pass(rig)
    assert lost.keeper.vault.get(lost.id) is None and not lost.file.exists()


def test_a_sweep_that_starts_just_before_the_pin_leaves_no_block(rig, monkeypatch):
    lost, swept = Lost(rig), threading.Event()
    pin = lost.keeper.blocks.pin

    def raced(block):
        lost.erase_here()
        pool.submit(lost.sweep).add_done_callback(lambda _: swept.set())
        swept.wait(0.5)  # A sweep that did not wait for this pin would be over by now.
        pin(block)

    monkeypatch.setattr(lost.keeper.blocks, "pin", raced)
    with ThreadPoolExecutor(1) as pool:
        one_pass(rig)
    assert lost.keeper.vault.get(lost.id) is None and not lost.file.exists()
