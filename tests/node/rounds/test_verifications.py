"""Any one keeper may fail in any way, at any step, without changing a verification. Two give no result."""

import pytest

from testkit import lies
from testkit.driver import unit_vector
from testkit.faulty_keepers import hang_up, held_until
from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.openings import Undecided
from voxseal_node.verifier import exchange

VOICE, OTHER = unit_vector(1), unit_vector(2)
CASES = (OTHER, Outcome.REJECTED), (VOICE, Outcome.ACCEPTED)
LIES = [*[lies.ABOUT_POINTS] * 4, lies.ABOUT_COPIES, lies.ABOUT_VOTES]
SEALED, VOTE = 4, 5


@pytest.mark.parametrize("step", range(len(LIES)))
def test_one_liar_changes_no_decision_and_costs_the_holder_nothing(keepers, holder, step):
    for turn, lie in enumerate([hang_up, *lies.ABOUT_ANYTHING, *LIES[step]], step):
        for probe, outcome in CASES:
            keepers.lie_early(turn % 5, step, lie)
            assert keepers.verify(holder, probe) is outcome, lie
            assert (turn % 5, step) in keepers.sent
            keepers.heal()
        assert keepers.charges(holder) == [(0, 0)] * 5


def test_any_one_keeper_down_changes_no_decision(keepers, holder):
    for index in range(5):
        with keepers.rig.keepers_down(index):
            assert [keepers.verify(holder, probe) for probe, _ in CASES] == [outcome for _, outcome in CASES]
            keepers.heal()


def test_a_hung_keeper_is_not_waited_for_and_then_catches_up(keepers, holder):
    for step in range(len(LIES)):
        keepers.faults[step % 5, step] = keepers.hang
        assert keepers.verify(holder, OTHER if step % 2 else VOICE) is CASES[1 - step % 2][1]
        assert (step % 5, step) not in keepers.sent
        keepers.released.set()
        keepers.rounds.drain()
        assert (step % 5, "settle") not in keepers.sent
        assert len({keepers.sent[index, VOTE].decision for index in range(5)}) == 1
        keepers.heal()


def test_a_refusal_does_not_wait_for_a_hung_keeper(keepers, holder):
    keepers.driver.revoke(*holder)
    keepers.faults[0, 0] = keepers.hang
    with pytest.raises(NotAuthorisedError, match="revoked"):
        keepers.verify(holder, VOICE)
    assert (0, 0) not in keepers.sent


def test_a_keeper_that_lags_from_the_start_still_outvotes_a_liar_in_the_last_round(keepers, holder):
    keepers.faults[0, SEALED] = lies.bad_copies
    keepers.faults[4, 0] = held_until(lambda: all((index, VOTE) in keepers.sent for index in (1, 2, 3)))
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    keepers.rounds.drain()
    assert all((index, VOTE + 1) in keepers.sent for index in (1, 2, 3))


def test_an_endless_undecided_is_cut_off(keepers, holder):
    keepers.faults.update({(0, step): lies.undecided for step in range(VOTE, 20)})
    keepers.faults[4, SEALED] = held_until(lambda: (0, VOTE) in keepers.sent)
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    keepers.rounds.drain()
    assert keepers.sent[0, VOTE] == Undecided() and (0, VOTE + 2) not in keepers.sent


def test_a_keeper_that_is_still_far_behind_after_the_result_is_settled_instead(keepers, holder, monkeypatch):
    monkeypatch.setattr(exchange, "CATCH_UP_SECONDS", -1)
    keepers.faults[0, 1] = keepers.hang
    assert keepers.verify(holder, OTHER) is Outcome.REJECTED
    keepers.released.set()
    keepers.rounds.drain()
    assert (0, 2) not in keepers.sent
    assert keepers.charges(holder) == [(1, 0)] * 5


@pytest.mark.parametrize("step", range(VOTE))
def test_two_that_hang_up_or_send_noise_give_no_result(keepers, holder, step):
    noise = lies.noise if step < SEALED else lies.bad_copies
    for first, second in ((hang_up, hang_up), (noise, noise), (hang_up, noise), (lies.false_refusal, noise)):
        keepers.faults.update({(step, step): first, ((step + 2) % 5, step): second})
        with pytest.raises(UnavailableError):
            keepers.verify(holder, VOICE)
        keepers.heal()


def test_two_that_are_down_give_no_result(keepers, holder):
    with keepers.rig.keepers_down(1, 3), pytest.raises(UnavailableError, match="too few keepers"):
        keepers.verify(holder, VOICE)
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED
    keepers.heal()
    with keepers.rig.keepers_down(1, 3), pytest.raises(UnavailableError, match="too few keepers"):
        keepers.verify(holder, VOICE)


@pytest.mark.parametrize("lie", [lies.unsigned, lies.vote_on_another_request])
def test_only_signed_votes_on_this_request_count(keepers, holder, lie):
    keepers.faults.update({(index, VOTE): lie for index in range(3)})
    with pytest.raises(UnavailableError, match="invalid answer"):
        keepers.verify(holder, VOICE)
