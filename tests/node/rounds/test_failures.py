"""What an attempt that is cut short costs its holder."""

import os

import pytest

from testkit.driver import ProtocolDriver, unit_vector
from testkit.faulty_keepers import hang_up
from testkit.lies import changed
from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.protocol import verification
from voxseal_node.protocol.attempts import Outcome, Settlement
from voxseal_node.protocol.lockout import ATTEMPT_SLOTS, HOLD_SECONDS
from voxseal_node.protocol.signing import Key

VOICE, OTHER = unit_vector(1), unit_vector(2)


def failures(keepers, holder):
    return [count for count, _ in keepers.charges(holder)]


def stop_before_the_result(driver, holder, probe):
    requests = driver.requests(driver.checked_attempt(*holder), probe)
    return requests[0].check.attempt, driver.converse(requests).until_last_round()


def test_a_verifier_that_stops_after_the_last_points_is_locked_out_all_the_same(keepers, holder):
    for _ in range(ATTEMPT_SLOTS):
        stop_before_the_result(keepers.driver, holder, VOICE)
    with pytest.raises(NotAuthorisedError, match="locked after 5 failures"):
        keepers.verify(holder, VOICE)
    keepers.heal()
    keepers.rig.advance(HOLD_SECONDS + 60)
    assert failures(keepers, holder) == [ATTEMPT_SLOTS] * 5


@pytest.mark.parametrize(("probe", "left"), [(VOICE, 0), (OTHER, 1)], ids=["accept", "reject"])
def test_a_released_last_point_is_a_failure_unless_an_accept_settles_it(keepers, holder, probe, left):
    attempt, exchange = stop_before_the_result(keepers.driver, holder, probe)
    votes = list(exchange.finish([0, 1, 2]).values())
    with pytest.raises(NotAuthorisedError, match="too few keepers"):
        keepers.driver.ask(3, Settlement(attempt=attempt, decisions=votes[:2]))
    assert failures(keepers, holder) == [left, left, left, 1, 1]
    keepers.driver.ask(3, Settlement(attempt=attempt, decisions=votes))
    assert failures(keepers, holder) == [left, left, left, left, 1]


def test_an_outage_before_the_last_point_costs_no_failure(keepers, holder):
    for step in range(4):
        keepers.faults.update({(0, step): hang_up, (1, step): hang_up})
        with pytest.raises(UnavailableError):
            keepers.verify(holder, OTHER)
        keepers.heal()
    keepers.rig.advance(HOLD_SECONDS + 60)
    assert keepers.charges(holder) == [(0, 0)] * 5
    assert keepers.verify(holder, VOICE) is Outcome.ACCEPTED


def test_a_request_counts_only_on_its_own_verifiers_connection(keepers, holder):
    """Every keeper is sent the same report of a failure, so any of them could pass it on."""
    driver, stranger = keepers.driver, Key(os.urandom(32))
    checked = driver.checked_attempt(*holder)
    checked = checked._replace(attempt=changed(checked.attempt, verifier=stranger.address))
    reports = verification.report_failure(checked, Outcome.REPLAY, driver.committee, stranger, driver.domain)
    for requests in (reports, ProtocolDriver(driver.network, stranger).search_requests(VOICE)):
        with pytest.raises(NotAuthorisedError, match="it names another"):
            driver.converse(requests, [0])
