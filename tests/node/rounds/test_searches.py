"""Any one keeper may fail in any way, at any step, without changing a search, though another lacks a share."""

from contextlib import closing

import pytest

from testkit import lies
from testkit.driver import FINDABLE, unit_vector
from testkit.faulty_keepers import FaultyKeepers, hang_up
from voxseal_errors import UnavailableError
from voxseal_node.protocol import identification
from voxseal_node.protocol.wire import ZERO_HASH
from voxseal_node.verifier import exchange

MEMBER, TWINS, LOST, STRANGER = map(unit_vector, range(11, 15))
LIES = [*[lies.ABOUT_POINTS] * 5, lies.ABOUT_COPIES, lies.ABOUT_VOTES]
SCORES, SEALED = 1, 5
FORGETFUL = 4
"""The honest keeper that lacks one member's share."""


@pytest.fixture(scope="module")
def gallery(faulty_rig):
    with closing(FaultyKeepers(faulty_rig)) as keepers:
        lost, _, member, _ = (
            keepers.driver.enroll(voice, FINDABLE, witnessed=True)[1]
            for voice in (LOST, TWINS, MEMBER, TWINS)
        )
        faulty_rig.keepers[FORGETFUL].vault.destroy([lost])
        assert keepers.search(LOST).enrollment == lost
        keepers.rounds.drain()
        assert keepers.sent[FORGETFUL, SCORES].points[:2] == b"\xff\xff"
    return [(MEMBER, member), (STRANGER, ZERO_HASH), (MEMBER, member), (TWINS, ZERO_HASH)]


@pytest.mark.parametrize("step", range(len(LIES)))
def test_one_liar_changes_no_search(keepers, gallery, step):
    for turn, lie in enumerate([hang_up, *lies.ABOUT_ANYTHING, *LIES[step]]):
        liar, (probe, expected) = turn % 5, gallery[(turn + step) % 4]
        keepers.lie_early(liar, step, lie)
        match = keepers.search(probe)
        assert match.enrollment == expected and match.members >= 3, lie
        assert (liar, step) in keepers.sent
        keepers.heal()


def test_any_one_keeper_down_changes_no_search(keepers, gallery):
    for index in range(5):
        with keepers.rig.keepers_down(index):
            assert all(keepers.search(probe).enrollment == expected for probe, expected in gallery[:2])
            keepers.heal()


def test_a_hung_keeper_is_not_waited_for_unless_a_score_needs_it(keepers, gallery):
    probe, expected = gallery[0]
    for step in range(len(LIES)):
        hung = FORGETFUL if step <= SCORES else step % 4
        keepers.faults[hung, step] = keepers.hang
        assert keepers.search(probe).enrollment == expected
        assert (hung, step) not in keepers.sent
        keepers.heal()


def test_a_score_that_needs_a_hung_keeper_is_skipped_in_the_end(keepers, gallery, monkeypatch):
    probe, expected = gallery[0]
    monkeypatch.setattr(exchange, "KEEPER_SECONDS", 3)
    keepers.faults[0, SCORES] = keepers.hang
    match = keepers.search(probe)
    assert (match.enrollment, match.members) == (expected, 3)
    assert (0, SCORES) not in keepers.sent


def test_a_keeper_that_falls_behind_in_a_search_of_many_blocks_is_left_out(keepers, gallery, monkeypatch):
    probe, expected = gallery[0]
    monkeypatch.setattr(identification, "block_size", lambda committee: 1)
    keepers.faults[FORGETFUL, 0] = keepers.hang
    assert keepers.search(probe).enrollment == expected
    keepers.released.set()
    keepers.rounds.drain()
    assert (0, exchange.KEPT_ROUNDS) in keepers.sent and (FORGETFUL, 1) not in keepers.sent


@pytest.mark.parametrize("step", range(SEALED + 1))
def test_two_that_hang_up_or_send_noise_give_no_result(keepers, gallery, step):
    noise = lies.noise if step < SEALED else lies.bad_copies
    for first, second in ((hang_up, hang_up), (noise, noise), (hang_up, noise)):
        keepers.faults.update({(step % 5, step): first, ((step + 2) % 5, step): second})
        with pytest.raises(UnavailableError):
            keepers.search(MEMBER)
        keepers.heal()
