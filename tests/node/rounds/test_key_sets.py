"""No one keeper can spoil the group keys, and they are replaced before they expire."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit import lies
from testkit.driver import ProtocolDriver, unit_vector
from testkit.faulty_keepers import hang_up, held_until
from voxseal_errors import UnavailableError
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.group_keys import EPOCH_SECONDS, DrawRequest

VOICE, OTHER = unit_vector(1), unit_vector(2)
LIES = {
    "draw": (lies.unsigned, lies.junk_parcels),
    "forward": (lies.junk_parcels, lies.no_parcels),
    "load": (),
}


@pytest.fixture(scope="module")
def holder(faulty_rig):
    driver = ProtocolDriver(faulty_rig.network, faulty_rig.verifier.context.key)
    return driver.enroll(VOICE, consent_seconds=9 * EPOCH_SECONDS)


def today(keepers):
    return keepers.rig.clock() // EPOCH_SECONDS


def assert_the_other_four_have_keys(keepers, holder, liar):
    keepers.heal()
    with keepers.rig.keepers_down(liar):
        assert keepers.verify(holder, OTHER) is Outcome.REJECTED
        assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
        keepers.heal()


@pytest.mark.parametrize(
    ("step", "lie"),
    [(step, lie) for step in LIES for lie in (hang_up, lies.false_refusal, lies.wrong_kind, *LIES[step])],
)
def test_one_liar_spoils_no_keys(keepers, holder, step, lie):
    keepers.faults[0, step] = lie
    for index in range(1, 5):
        keepers.faults[index, step] = held_until(lambda: (0, step) in keepers.sent)
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    assert_the_other_four_have_keys(keepers, holder, 0)


@pytest.mark.parametrize("step", LIES)
def test_a_hung_keeper_is_not_waited_for_and_gets_its_keys_later(keepers, holder, step):
    keepers.faults[2, step] = keepers.hang
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    assert (2, step) not in keepers.sent
    assert_the_other_four_have_keys(keepers, holder, 0)


def test_a_keeper_that_was_down_gets_its_keys_later(keepers, holder):
    with keepers.rig.keepers_down(3):
        assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
        keepers.heal()
    assert_the_other_four_have_keys(keepers, holder, 0)


def test_a_drawer_that_cheats_one_keeper_does_not_leave_it_without_keys(keepers, holder):
    keepers.faults[0, "draw"] = lambda seat, _: lies.chosen_draw(seat, today(keepers), cheated=[4])
    keepers.faults.update({(index, "draw"): hang_up for index in (2, 3, 4)})
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    assert_the_other_four_have_keys(keepers, holder, 0)


@pytest.mark.parametrize("options", [{"cheated": [3, 4]}, {"cheated": [4], "first_key": b"short"}])
def test_a_draw_that_could_leave_a_keeper_without_keys_is_never_used(keepers, holder, options):
    keepers.faults[0, "draw"] = lambda seat, _: lies.chosen_draw(seat, today(keepers), **options)
    keepers.faults.update({(index, "draw"): hang_up for index in (2, 3, 4)})
    with pytest.raises(UnavailableError):
        keepers.verify(holder, VOICE)
    assert all(step in ("draw", "forward") for _, step in keepers.sent)
    assert_the_other_four_have_keys(keepers, holder, 0)


def test_exchanges_that_overlap_share_one_set(keepers, holder):
    drawn = []
    keepers.faults[0, "draw"] = lambda seat, answer: drawn.append(answer) or answer
    keepers.faults.update({(index, "draw"): hang_up for index in (2, 3, 4)})
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(keepers.verify, [holder] * 3, [VOICE] * 3)) == {Outcome.ACCEPTED}
    assert len(drawn) == 1


def test_a_set_is_replaced_each_day_and_refused_after_two(keepers, holder):
    driver, first_day, old = keepers.driver, today(keepers), keepers.driver.key_sets()
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    connection = driver.connect(0)
    connection.ask(old[0])
    for _ in range(2):
        driver.ask(0, old[0])
        keepers.heal()
        keepers.rig.advance(EPOCH_SECONDS, jobs=False)
        assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
        assert any(step == "draw" for _, step in list(keepers.sent))
    with pytest.raises(UnavailableError, match="not of today"):
        connection.ask(driver.requests(driver.checked_attempt(*holder), VOICE)[0])
    for message in (old[0], DrawRequest(committee=driver.committee.id, epoch=first_day)):
        with pytest.raises(UnavailableError, match="not of today"):
            driver.ask(0, message)
