"""No score is decoded, logged, counted or stored, on a network of its own.

One number in 65,521 equals a score by chance, so each case has three scores, and a leak must show all of them.
"""

import logging
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from prometheus_client import generate_latest

from testkit.driver import FINDABLE, ProtocolDriver, unit_vector
from testkit.embedded import embedded_rig
from voxseal_node.logs import log
from voxseal_node.mpc import comparison, decoding
from voxseal_node.mpc.sharing import round_vector, scale
from voxseal_node.protocol.attempts import Outcome

VOICE = unit_vector(1)
PASSING, FAILING = (0.61, 0.74, 0.87), (0.13, 0.22, 0.31)


@pytest.fixture(scope="module")
def network(tmp_path_factory, campplus):
    with embedded_rig(tmp_path_factory.mktemp("no-score"), campplus) as rig:
        driver = ProtocolDriver(rig.network, rig.verifier.context.key)
        yield rig, driver, driver.enroll(VOICE, FINDABLE, witnessed=True)


def verify(rig, driver, holder, probe):
    votes = rig.verifier.rounds.check(
        driver.committee, driver.requests(driver.checked_attempt(*holder), probe)
    )
    return votes[0].decision.outcome is Outcome.ACCEPTED


def search(rig, driver, holder, probe):
    votes = rig.verifier.rounds.search(driver.committee, driver.search_requests(probe))
    return votes[0].decision.enrollment == holder[1]


def numbers_in(text):
    return [float(number) for number in re.findall(r"\b\d{1,9}(?:\.\d+)?\b", text)]


def stored_numbers(home):
    for path in home.rglob("*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            yield from numbers_in("\n".join(database.iterdump()))


@pytest.fixture
def leaks(network, monkeypatch, caplog):
    """The places that show the score of every one of some probes, as an integer or as a cosine."""
    rig, decoded, interpolate = network[0], [], decoding.interpolate

    def recording(*arguments):
        rows = interpolate(*arguments)
        decoded.extend(rows.ravel().tolist())
        return rows

    monkeypatch.setattr(decoding, "interpolate", recording)
    caplog.set_level(logging.DEBUG, "voxseal")

    def find(ask, cosines):
        scores = [int(round_vector(VOICE) @ round_vector(cosine * VOICE)) for cosine in cosines]
        assert [ask(*network, cosine * VOICE) for cosine in cosines] == [cosines is PASSING] * 3
        rig.quiet()
        metrics = b"".join(generate_latest(node.metrics.registry) for node in [*rig.keepers, rig.verifier])
        places = {
            "decoded": decoded,
            "logs": numbers_in(caplog.text),
            "metrics": numbers_in(metrics.decode()),
            "databases": list(stored_numbers(rig.home)),
        }
        assert all(places.values())

        def shows(numbers, score):
            return score in numbers or np.isclose(numbers, score / scale(len(VOICE)) ** 2, 0, 1e-4).any()

        return {place for place, numbers in places.items() if all(shows(numbers, own) for own in scores)}

    return find


@pytest.mark.parametrize("cosines", [PASSING, FAILING])
@pytest.mark.parametrize("ask", [verify, search])
def test_no_score_is_anywhere(leaks, ask, cosines):
    assert not leaks(ask, cosines)


def test_a_score_that_was_opened_and_logged_would_be_found(leaks, monkeypatch):
    random_bits = comparison.random_bits

    def no_mask(party, count):
        return 0 * (yield from random_bits(party, count))

    def verify_and_log(*arguments):
        log.info("scored", score=int(round_vector(VOICE) @ round_vector(arguments[-1])))
        return verify(*arguments)

    monkeypatch.setattr(comparison, "random_bits", no_mask)
    assert leaks(verify_and_log, PASSING) == {"decoded", "logs"}
