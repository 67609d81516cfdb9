"""Whole verifications and searches in the simulator: t faulty keepers change nothing, and one more gives no result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testkit import lies
from testkit.driver import unit_vector
from voxseal_node.mpc import sharing
from voxseal_node.mpc.sharing import ABSENT
from voxseal_node.protocol import identification, verification
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.openings import Points

THRESHOLD = 9000
VOICE, OTHER = unit_vector(1), unit_vector(2)


def silence(seat, answer):
    return None


def tampering(simulator, faults):
    """`faults` gives, by keeper, the round in which it lies, and its lies about points and about copies."""

    def tamper(number, index, answer):
        when, about_points, about_copies = faults.get(index, (None, None, None))
        lie = about_points if isinstance(answer, Points) else about_copies
        return lie(simulator.seats[index], answer) if number == when else answer

    return tamper


def verify(simulator, probe, faults):
    size = {"degree": simulator.committee.degree, "keepers": len(simulator.seats)}
    templates, probes = (
        sharing.share_template(VOICE, **size),
        sharing.deal(sharing.round_vector(probe), **size),
    )

    def conversation(index, participant):
        passed = yield from verification.compare_voice(
            participant, templates[index], probes[index], THRESHOLD
        )
        return (yield from verification.decide(participant, passed))

    conversations = {index: conversation(index, own) for index, own in enumerate(simulator.participants())}
    return simulator.run(conversations, tampering(simulator, faults))


def search(simulator, passing, faults, lacking=()):
    """Among four members, whose revisions are from 10 on. `lacking` has pairs of a keeper and a position."""
    scores = np.array([THRESHOLD - (position not in passing) for position in range(4)])
    points = sharing.deal(scores, 2 * simulator.committee.degree, len(simulator.seats))
    for keeper, position in lacking:
        points[keeper, position] = ABSENT
    conversations = {
        index: identification.find(
            own,
            identification.Scan(np.arange(10, 14), np.full(4, THRESHOLD), points[index]),
            simulator.committee,
        )
        for index, own in enumerate(simulator.participants())
    }
    return simulator.run(conversations, tampering(simulator, faults))


def two_faults(rounds):
    fault = st.tuples(
        st.integers(0, rounds - 1),
        st.sampled_from([silence, *lies.ABOUT_POINTS]),
        st.sampled_from([silence, *lies.ABOUT_COPIES]),
    )
    apart = st.dictionaries(st.integers(0, 8), fault, min_size=2, max_size=2)
    # Two lies in one round are the harder case.
    return apart | apart.map(
        lambda faults: {i: (min(f[0] for f in faults.values()), *faults[i][1:]) for i in faults}
    )


@settings(max_examples=25)
@given(faults=two_faults(rounds=5), genuine=st.booleans())
def test_two_faulty_keepers_of_nine_change_no_verification(nine, faults, genuine):
    results = verify(nine, VOICE if genuine else OTHER, faults)
    assert results.keys() >= set(range(9)) - faults.keys()
    assert set(results.values()) == {Outcome.ACCEPTED if genuine else Outcome.REJECTED}


@settings(max_examples=25)
@given(faults=two_faults(rounds=6), passing=st.sampled_from([[1], [2], [], [1, 2]]), lacks=st.integers(0, 8))
def test_two_faulty_keepers_of_nine_change_no_search_while_a_third_lacks_another_share(
    nine, faults, passing, lacks
):
    results = search(nine, passing, faults, [(lacks, 0)])
    assert results.keys() >= set(range(9)) - faults.keys()
    assert {found.revision for found in results.values()} == {10 + passing[0] if len(passing) == 1 else None}
    assert len(set(results.values())) == 1


@pytest.mark.parametrize("fault", [(silence, silence), (lies.noise, lies.bad_copies)], ids=["down", "noise"])
@pytest.mark.parametrize("number", range(5))
def test_three_faulty_keepers_of_nine_give_no_result(nine, fault, number):
    assert verify(nine, VOICE, dict.fromkeys([0, 4, 8], (number, *fault))) == {}


def test_a_score_that_does_not_open_is_no_rejection(five):
    def run(*points):
        return five.run(
            {
                index: verification.compare_voice(own, bytes([point, 0]), np.array([1]), THRESHOLD)
                for index, (own, point) in enumerate(zip(five.participants(), points, strict=True))
            }
        )

    assert len(run(1, 0, 0, 0, 0)) == 5
    assert run(1, 0, 0, 0, 2) == {}


@pytest.mark.parametrize(
    ("value", "outcomes"), [(0, {Outcome.REJECTED}), (1, {Outcome.ACCEPTED}), (2, set())]
)
def test_a_result_that_is_not_a_bit_is_no_decision(five, value, outcomes):
    last = {
        index: verification.decide(own, np.array([value])) for index, own in enumerate(five.participants())
    }
    assert set(five.run(last).values()) == outcomes


def test_a_search_that_skips_most_members_is_no_answer(five):
    def without(*positions):
        return search(five, [3], {}, [(keeper, position) for keeper in (0, 1) for position in positions])

    assert list(without(0, 1).values()) == [(13, 2)] * 5
    assert without(0, 1, 2) == {}
