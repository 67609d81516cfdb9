"""Any one keeper may fail in any way, at any step, without changing a decision."""

import os
import threading

import pytest

from testkit.insiders import unit
from voxseal import NotAuthorisedError, UnavailableError
from voxseal_node.protocol import verification
from voxseal_node.protocol.attempts import Answer, Outcome, SignedDecision
from voxseal_node.protocol.lockout import PLACES
from voxseal_node.transport import endpoints

VOICE, OTHER = unit(1), unit(2)


def wrong_point(embedded, insiders, place, endpoint, message, reply):
    """Authentic answers, computed from a share that is not the keeper's."""
    if endpoint is not endpoints.FIRST_ROUND:
        return reply
    keys, check = embedded.keepers[place].keys, message.check.digest(insiders.domain)
    asked = verification.question(
        check, insiders.client.ledger.access(message.attempt.enrollment, insiders.key.address)
    )
    return verification.answer(os.urandom(384), os.urandom(386), asked, insiders.committee, place, keys)


def garbled_points(embedded, insiders, place, endpoint, message, reply):
    return Answer(points=(bytes(30),) * 5) if endpoint is endpoints.FIRST_ROUND else reply


def too_few_points(embedded, insiders, place, endpoint, message, reply):
    return Answer(points=reply.points[:1]) if endpoint is endpoints.FIRST_ROUND else reply


def opposite_decision(embedded, insiders, place, endpoint, message, reply):
    if endpoint is not endpoints.SECOND_ROUND:
        return reply
    decision = reply.decision.model_copy(update={"outcome": Outcome(3 - reply.decision.outcome)})
    signature = embedded.keepers[place].context.key.sign(decision.digest(insiders.domain))
    return SignedDecision(decision=decision, signature=signature)


def false_refusal(*_):
    raise NotAuthorisedError("revoked, says the liar")


@pytest.fixture
def corrupt(embedded, insiders, monkeypatch):
    def install(place, lie):
        remote = embedded.verifier.rounds.keepers[insiders.committee.members[place].address]
        honest = remote.call
        monkeypatch.setattr(remote, "call", lambda e, m: lie(embedded, insiders, place, e, m, honest(e, m)))

    yield install
    embedded.quiet()


def outcome_of(embedded, insiders, holder, probe):
    decisions = embedded.verifier.rounds.check(
        insiders.committee, insiders.requests(insiders.heard(*holder), probe)
    )
    assert len(decisions) >= 3
    return decisions[0].decision.outcome


@pytest.mark.parametrize(
    "lie", [wrong_point, garbled_points, too_few_points, opposite_decision, false_refusal]
)
def test_any_one_lying_keeper_changes_no_decision(embedded, insiders, corrupt, monkeypatch, lie):
    holder = insiders.enroll(VOICE)
    for place in range(5):
        corrupt(place, lie)
        assert outcome_of(embedded, insiders, holder, OTHER) is Outcome.REJECTED
        assert outcome_of(embedded, insiders, holder, VOICE) is Outcome.ACCEPTED
        embedded.quiet()
        monkeypatch.undo()


def test_any_one_keeper_down_changes_no_decision(embedded, insiders):
    holder = insiders.enroll(VOICE)
    for place in range(5):
        with embedded.keepers_down(place):
            assert outcome_of(embedded, insiders, holder, OTHER) is Outcome.REJECTED
            assert outcome_of(embedded, insiders, holder, VOICE) is Outcome.ACCEPTED


@pytest.mark.parametrize("lie", [wrong_point, false_refusal])
def test_one_down_and_one_lying_is_unavailable_and_never_an_accept(embedded, insiders, corrupt, lie):
    holder = insiders.enroll(VOICE)
    corrupt(2, lie)
    with embedded.keepers_down(0), pytest.raises(UnavailableError):
        outcome_of(embedded, insiders, holder, VOICE)


def test_a_hung_keeper_is_not_waited_for(embedded, insiders, corrupt):
    holder, released, returned = insiders.enroll(VOICE), threading.Event(), threading.Event()

    def hang(*arguments):
        released.wait(30)
        returned.set()
        return arguments[-1]

    corrupt(4, hang)
    assert outcome_of(embedded, insiders, holder, VOICE) is Outcome.ACCEPTED
    assert not returned.is_set()
    released.set()


def test_a_keeper_that_logged_attempts_and_then_failed_is_settled(embedded, insiders, corrupt, monkeypatch):
    holder = insiders.enroll(VOICE)
    corrupt(0, too_few_points)
    for _ in range(PLACES):
        outcome_of(embedded, insiders, holder, VOICE)
    embedded.quiet()
    monkeypatch.undo()
    assert insiders.check(*holder, VOICE) is Outcome.ACCEPTED
