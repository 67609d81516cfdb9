"""What a keeper refuses, whatever a verifier sends it."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from testkit.insiders import FREE_SPEECH, unit
from voxseal import InputError, NotAuthorisedError, UnavailableError
from voxseal_errors import UndecodableError
from voxseal_node.holder.terms import Terms
from voxseal_node.mpc import sharing
from voxseal_node.protocol import verification
from voxseal_node.protocol.attempts import Outcome, Settlement
from voxseal_node.protocol.consent import Factors, Revocation, Revoke
from voxseal_node.protocol.lockout import FIRST_LOCK_SECONDS, HOLD_SECONDS
from voxseal_node.protocol.signing import Domain, Key
from voxseal_node.transport import endpoints

VOICE, OTHER = unit(1), unit(2)


@pytest.fixture
def holder(insiders):
    return insiders.enroll(VOICE)


def refused(insiders, requests, reason):
    for place in range(5):
        with pytest.raises(NotAuthorisedError, match=reason):
            insiders.first_round(requests, [place])


def test_the_decision_turns_exactly_at_the_threshold_on_chain(insiders, campplus):
    scale, axis = sharing.scale(192), np.eye(192)
    # Against this template, a probe's rounded score is 165 times its first coordinate, plus its second.
    account, enrollment = insiders.enroll((165 * axis[0] + axis[1]) / scale)
    threshold = sharing.round_threshold(campplus.threshold, campplus.dimension)
    for score, outcome in ((threshold, Outcome.ACCEPTED), (threshold - 1, Outcome.REJECTED)):
        first = round(score / 165)
        probe = (first * axis[0] + (score - 165 * first) * axis[1]) / scale
        assert insiders.check(account, enrollment, probe) is outcome


def test_a_stricter_consent_uses_the_stricter_threshold(insiders, campplus):
    _, enrollment = insiders.enroll(VOICE, replace(FREE_SPEECH, strictness=1))
    expected = sharing.round_threshold(campplus.thresholds[1], campplus.dimension)
    assert insiders.client.ledger.access(enrollment, insiders.key.address).threshold == expected


def test_no_consent_is_refused(insiders):
    refused(insiders, insiders.requests(insiders.heard(*insiders.enroll(VOICE, None)), VOICE), "no consent")


def test_an_expired_consent_or_enrollment_is_refused(insiders, embedded):
    holder = insiders.enroll(VOICE, consent_seconds=10, seconds=20)
    for reason in ("consent has expired", "enrollment has expired"):
        embedded.advance(10, jobs=False)
        refused(insiders, insiders.requests(insiders.heard(*holder), VOICE), reason)


def test_a_revocation_counts_before_it_is_on_chain_and_between_the_rounds(insiders, holder):
    account, enrollment = holder
    requests = insiders.requests(insiders.heard(*holder), VOICE)
    answers = insiders.first_round(requests)
    message = Revoke(
        enrollment=enrollment, verifier=insiders.key.address, nonce=1, deadline=insiders.client.now() + 60
    )
    forged = Revocation(message=message, signer=account.address, signature=insiders.holder().sign(message))
    with pytest.raises(NotAuthorisedError, match="only the holder"):
        insiders.keeper(0).call(endpoints.REVOKE, forged)

    for place in range(5):
        insiders.keeper(place).call(
            endpoints.REVOKE, forged.model_copy(update={"signature": account.sign(message)})
        )

    assert not insiders.client.ledger.consent(enrollment, insiders.key.address).revoked
    refused(insiders, insiders.requests(insiders.heard(*holder), VOICE), "revoked")
    with pytest.raises(NotAuthorisedError, match="revoked"):
        insiders.second_round(requests, answers, 0)


def test_a_revocation_on_chain_counts_though_no_keeper_was_told(insiders, embedded, holder):
    requests = insiders.requests(insiders.heard(*holder), VOICE)
    answers = insiders.first_round(requests)
    with embedded.keepers_down(*range(5)):
        insiders.client.revoke(*holder, insiders.key.address)
    refused(insiders, insiders.requests(insiders.heard(*holder), VOICE), "revoked")
    with pytest.raises(NotAuthorisedError, match="revoked"):
        insiders.second_round(requests, answers, 0)


def test_a_missing_or_wrong_holder_signature_is_refused(insiders, holder):
    _, enrollment = holder
    refused(
        insiders, insiders.requests(insiders.heard(None, enrollment, Factors.NONE), VOICE), "needs the holder"
    )
    refused(insiders, insiders.requests(insiders.heard(None, enrollment), VOICE), "did not sign")
    refused(insiders, insiders.requests(insiders.heard(insiders.holder(), enrollment), VOICE), "did not sign")


def test_a_holder_signature_works_once_and_only_until_it_expires(insiders, holder):
    heard = insiders.heard(*holder)
    insiders.first_round(insiders.requests(heard, VOICE))
    refused(insiders, insiders.requests(heard, VOICE), "already used")
    lifted = insiders.heard(*holder)._replace(holder_signature=heard.holder_signature)
    refused(insiders, insiders.requests(lifted, VOICE), "did not sign")
    for seconds in (-1, verification.MAX_ATTEMPT_SECONDS + 1):
        stale = insiders.heard(*holder, expiry=insiders.client.now() + seconds)
        refused(insiders, insiders.requests(stale, VOICE), "must expire")


def test_a_phrase_that_the_consent_needs_cannot_be_left_out(insiders):
    refused(
        insiders, insiders.requests(insiders.heard(*insiders.enroll(VOICE, Terms())), VOICE), "spoken phrase"
    )


def test_a_request_replayed_to_another_keeper_contract_or_chain_is_refused(insiders, holder):
    heard, domain = insiders.heard(*holder), insiders.domain
    requests = insiders.requests(heard, VOICE)
    refused(insiders, requests[1:] + requests[:1], "not made for this keeper")
    for other in (Domain(1, domain.contract), Domain(domain.chain_id, "0x" + "11" * 20)):
        refused(insiders, insiders.requests(heard, VOICE, other), "this chain and contract")
    swapped = [
        r.model_copy(update={"probe": o.probe})
        for r, o in zip(requests, insiders.requests(heard, OTHER), strict=True)
    ]
    refused(insiders, swapped, "not made for this keeper")
    assert len(insiders.first_round(requests)) == 5


def test_only_the_named_verifier_can_ask_and_it_cannot_report_an_accept(insiders, holder):
    heard, committee, domain = insiders.heard(*holder), insiders.committee, insiders.domain
    by_stranger = verification.report_failure(heard, Outcome.REPLAY, committee, Key(os.urandom(32)), domain)
    refused(insiders, by_stranger, "verifier did not sign")
    refused(
        insiders,
        verification.report_failure(heard, Outcome.ACCEPTED, committee, insiders.key, domain),
        "only a wrong",
    )


def test_a_probe_of_another_dimension_is_refused_and_costs_no_attempt(insiders, holder):
    heard = insiders.heard(*holder)
    with pytest.raises(InputError, match="dimension"):
        insiders.first_round(insiders.requests(heard, unit(1, 64)))
    assert len(insiders.first_round(insiders.requests(heard, VOICE))) == 5


def test_a_second_round_needs_four_answers_to_this_very_request(insiders, holder):
    wrong, right = (insiders.requests(insiders.heard(*holder), probe) for probe in (OTHER, VOICE))
    wrong_answers, right_answers = insiders.first_round(wrong), insiders.first_round(right)
    for answers in (
        right_answers,
        {place: wrong_answers[place] for place in range(3)},
        dict.fromkeys(range(5), wrong_answers[0]),
    ):
        with pytest.raises(UndecodableError):
            insiders.second_round(wrong, answers, 0)
    assert insiders.second_round(wrong, wrong_answers, 0).decision.outcome is Outcome.REJECTED


def test_a_keeper_whose_clock_or_chain_is_off_does_not_serve(insiders, embedded, holder, monkeypatch):
    requests = insiders.requests(insiders.heard(*holder), VOICE)
    monkeypatch.setattr(embedded.keepers[0].context.access, "clock", lambda: embedded.clock() + 121)
    with pytest.raises(UnavailableError, match="from this node's clock"):
        insiders.first_round(requests, [0])


def test_the_lock_doubles_with_each_further_failure_and_an_accept_clears_it(insiders, embedded, holder):
    assert [insiders.check(*holder, OTHER) for _ in range(5)] == [Outcome.REJECTED] * 5
    for seconds, probe in ((FIRST_LOCK_SECONDS, OTHER), (2 * FIRST_LOCK_SECONDS, VOICE)):
        embedded.advance(seconds - 1, jobs=False)
        refused(insiders, insiders.requests(insiders.heard(*holder), VOICE), "try again in 1 s")
        embedded.advance(1, jobs=False)
        insiders.check(*holder, probe)
    assert [insiders.check(*holder, OTHER) for _ in range(2)] == [Outcome.REJECTED] * 2


def test_reported_failures_count_towards_the_lock(insiders, holder):
    for failure in [Outcome.WRONG_PHRASE, Outcome.REPLAY] * 2 + [Outcome.REPLAY]:
        heard = insiders.heard(*holder)
        insiders.first_round(
            verification.report_failure(heard, failure, insiders.committee, insiders.key, insiders.domain)
        )
    refused(insiders, insiders.requests(insiders.heard(*holder), VOICE), "locked after 5")


def test_parallel_unfinished_attempts_get_five_places_until_they_expire(insiders, embedded, holder):
    attempts = [insiders.requests(insiders.heard(*holder), VOICE) for _ in range(16)]

    def start(requests):
        try:
            return insiders.first_round(requests, [0])
        except NotAuthorisedError:
            return None

    with ThreadPoolExecutor(16) as pool:
        started = [
            (requests, answer)
            for requests, answer in zip(attempts, pool.map(start, attempts), strict=True)
            if answer
        ]
    assert len(started) == 5

    requests, answers = started[0]
    answers |= insiders.first_round(requests, range(1, 5))
    embedded.advance(HOLD_SECONDS, jobs=False)
    with pytest.raises(NotAuthorisedError, match="is over"):
        insiders.second_round(requests, answers, 0)
    assert insiders.check(*holder, VOICE) is Outcome.ACCEPTED


def test_signed_decisions_settle_an_attempt_whose_second_round_a_keeper_missed(insiders, holder):
    for _ in range(6):  # One more than there are places.
        requests = insiders.requests(insiders.heard(*holder), VOICE)
        answers = insiders.first_round(requests)
        decisions = tuple(insiders.second_round(requests, answers, place) for place in range(1, 5))
        attempt = requests[0].check.attempt
        with pytest.raises(NotAuthorisedError, match="too few keepers"):
            insiders.keeper(0).call(
                endpoints.SETTLE, Settlement(attempt=attempt, decisions=decisions[:2] * 2)
            )
        insiders.keeper(0).call(endpoints.SETTLE, Settlement(attempt=attempt, decisions=decisions[:3]))


def test_an_accept_does_not_reset_the_rate_limit(insiders, embedded):
    holder = insiders.enroll(VOICE, replace(FREE_SPEECH, hourly_limit=2))
    assert [insiders.check(*holder, VOICE) for _ in range(2)] == [Outcome.ACCEPTED] * 2
    embedded.advance(3599, jobs=False)
    refused(insiders, insiders.requests(insiders.heard(*holder), VOICE), "2 attempts an hour")
    embedded.advance(1, jobs=False)
    assert insiders.check(*holder, VOICE) is Outcome.ACCEPTED


def test_answers_given_under_one_consent_decide_nothing_under_the_next(insiders, holder):
    requests = insiders.requests(insiders.heard(*holder), VOICE)
    answers = insiders.first_round(requests)
    insiders.client.grant(
        *holder, insiders.key.address, replace(FREE_SPEECH, strictness=1), insiders.client.now() + 99
    )
    with pytest.raises(UndecodableError):
        insiders.second_round(requests, answers, 0)
