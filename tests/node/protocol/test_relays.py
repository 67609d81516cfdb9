"""Which answers a verifier relays, and when."""

import numpy as np
import pytest

from testkit import lies
from testkit.simulator import DOMAIN
from voxseal_errors import UnavailableError, UndecodableError
from voxseal_node.mpc import sharing
from voxseal_node.protocol.relays import Round

SHARES = sharing.deal(np.array([7, 8, 9]), 2, 5).astype(np.int64)


@pytest.fixture
def points(five):
    return [next(p.run(p.party.open(SHARES[i]))) for i, p in enumerate(five.participants())]


@pytest.fixture
def sealed(five):
    return [next(p.reveal(SHARES[i])) for i, p in enumerate(five.participants())]


def round_of(five, answers):
    round_ = Round(five.committee, DOMAIN)
    for index, answer in enumerate(answers):
        round_.add(index, answer)
    return round_


def present(values):
    return [index for index, value in enumerate(values) if value is not None]


def test_four_that_agree_are_relayed_at_once_as_two_keepers_points_and_four_signatures(five, points):
    round_ = round_of(five, points[:3])
    assert round_.relay(0, None) is None
    for index in (3, 4):
        round_.add(index, points[index])
        relay = round_.relay(index, None)
        assert len(present(relay.points)) == 2 and present(relay.signatures) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "lie", [lies.one_wrong_point, lies.all_absent, lies.wrong_label, lies.too_few_points]
)
def test_a_liar_among_the_first_four_is_replaced_by_the_fifth(five, points, lie):
    round_ = round_of(five, [lie(five.seats[0], points[0]), *points[1:4]])
    assert round_.relay(1, None) is None
    round_.add(4, points[4])
    assert present(round_.relay(1, None).signatures) == [1, 2, 3, 4]


def test_a_keeper_whose_own_points_are_no_use_is_sent_all_four(five, points):
    round_ = round_of(five, [*points[:4], lies.all_absent(five.seats[4], points[4])])
    assert present(round_.relay(4, None).points) == [0, 1, 2, 3]


def test_a_keeper_with_another_label_is_sent_nothing(five, points):
    round_ = round_of(five, [*points[:4], lies.wrong_label(five.seats[4], points[4])])
    with pytest.raises(UndecodableError):
        round_.relay(4, None)


def test_answers_that_disagree_are_relayed_only_at_the_last_and_then_the_same_to_all(five, points):
    round_ = round_of(five, [lies.one_wrong_point(five.seats[0], points[0]), *points[1:4]])
    assert present(round_.last_relay(1, None).points) == [0, 2, 3]
    round_.add(4, points[4])
    for index in (2, 4):
        assert present(round_.last_relay(index, None).signatures) == [0, 1, 2, 3]


def test_three_answers_are_never_relayed(five, points, sealed):
    for answers in (points[:3], sealed[:3], [*points[:3], sealed[3]], [*sealed[:3], points[3]]):
        with pytest.raises(UndecodableError):
            round_of(five, answers).last_relay(0, None)


def test_a_malformed_answer_is_not_kept(five, points, sealed):
    round_ = round_of(five, [])
    for lie, answers in ((lies.unsigned, points), (lies.half_a_point, points), (lies.too_few_copies, sealed)):
        with pytest.raises(UnavailableError, match="invalid answer"):
            round_.add(0, lie(five.seats[0], answers[0]))
    assert not round_.answers


def test_an_undecided_keeper_is_sent_its_copies_again_only_when_there_are_more(five, sealed):
    round_ = round_of(five, sealed[:4])
    first = round_.relay(2, None)
    assert round_.relay(2, first) is None
    round_.add(4, sealed[4])
    second = round_.relay(2, first)
    assert second.points == tuple(answer.copies[2] for answer in sealed)
    with pytest.raises(UndecodableError):
        round_.last_relay(2, second)
