"""Any one keeper may fail in any way, at any step, without changing a decision."""

import os
import threading

import pytest

from testkit.driver import unit_vector
from voxseal import NotAuthorisedError, UnavailableError
from voxseal_node.protocol import verification
from voxseal_node.protocol.attempts import Answer, Outcome, SignedDecision
from voxseal_node.protocol.lockout import ATTEMPT_SLOTS
from voxseal_node.transport import endpoints

VOICE, OTHER = unit_vector(1), unit_vector(2)


def wrong_point(embedded, driver, index, endpoint, message, reply):
    """Authentic answers, computed from a share that is not the keeper's."""
    if endpoint is not endpoints.FIRST_ROUND:
        return reply
    keys, check = embedded.keepers[index].keys, message.check.digest(driver.domain)
    asked = verification.point_label(
        check, driver.client.ledger.access(message.attempt.enrollment, driver.key.address)
    )
    return verification.answer(os.urandom(384), os.urandom(386), asked, driver.committee, index, keys)


def garbled_points(embedded, driver, index, endpoint, message, reply):
    return Answer(points=(bytes(30),) * 5) if endpoint is endpoints.FIRST_ROUND else reply


def too_few_points(embedded, driver, index, endpoint, message, reply):
    return Answer(points=reply.points[:1]) if endpoint is endpoints.FIRST_ROUND else reply


def opposite_decision(embedded, driver, index, endpoint, message, reply):
    if endpoint is not endpoints.SECOND_ROUND:
        return reply
    decision = reply.decision.model_copy(update={"outcome": Outcome(3 - reply.decision.outcome)})
    signature = embedded.keepers[index].context.key.sign(decision.digest(driver.domain))
    return SignedDecision(decision=decision, signature=signature)


def false_refusal(*_):
    raise NotAuthorisedError("revoked, says the liar")


@pytest.fixture
def corrupt(embedded, driver, monkeypatch):
    def install(index, lie):
        remote = embedded.verifier.rounds.keepers[driver.committee.members[index].address]
        honest = remote.call
        monkeypatch.setattr(remote, "call", lambda e, m: lie(embedded, driver, index, e, m, honest(e, m)))

    yield install
    embedded.quiet()


def outcome_of(embedded, driver, holder, probe):
    decisions = embedded.verifier.rounds.check(
        driver.committee, driver.requests(driver.checked_attempt(*holder), probe)
    )
    assert len(decisions) >= 3
    return decisions[0].decision.outcome


@pytest.mark.parametrize(
    "lie", [wrong_point, garbled_points, too_few_points, opposite_decision, false_refusal]
)
def test_any_one_lying_keeper_changes_no_decision(embedded, driver, corrupt, monkeypatch, lie):
    holder = driver.enroll(VOICE)
    for index in range(5):
        corrupt(index, lie)
        assert outcome_of(embedded, driver, holder, OTHER) is Outcome.REJECTED
        assert outcome_of(embedded, driver, holder, VOICE) is Outcome.ACCEPTED
        embedded.quiet()
        monkeypatch.undo()


def test_any_one_keeper_down_changes_no_decision(embedded, driver):
    holder = driver.enroll(VOICE)
    for index in range(5):
        with embedded.keepers_down(index):
            assert outcome_of(embedded, driver, holder, OTHER) is Outcome.REJECTED
            assert outcome_of(embedded, driver, holder, VOICE) is Outcome.ACCEPTED


@pytest.mark.parametrize("lie", [wrong_point, false_refusal])
def test_one_down_and_one_lying_is_unavailable_and_never_an_accept(embedded, driver, corrupt, lie):
    holder = driver.enroll(VOICE)
    corrupt(2, lie)
    with embedded.keepers_down(0), pytest.raises(UnavailableError):
        outcome_of(embedded, driver, holder, VOICE)


def test_a_hung_keeper_is_not_waited_for(embedded, driver, corrupt):
    holder, released, returned = driver.enroll(VOICE), threading.Event(), threading.Event()

    def hang(*arguments):
        released.wait(30)
        returned.set()
        return arguments[-1]

    corrupt(4, hang)
    assert outcome_of(embedded, driver, holder, VOICE) is Outcome.ACCEPTED
    assert not returned.is_set()
    released.set()


def test_a_keeper_that_logged_attempts_and_then_failed_is_settled(embedded, driver, corrupt, monkeypatch):
    holder = driver.enroll(VOICE)
    corrupt(0, too_few_points)
    for _ in range(ATTEMPT_SLOTS):
        outcome_of(embedded, driver, holder, VOICE)
    embedded.quiet()
    monkeypatch.undo()
    assert driver.check(*holder, VOICE) is Outcome.ACCEPTED
