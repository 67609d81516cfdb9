"""A keeper checks each opening for itself, whatever the verifier relays."""

import numpy as np
import pytest

from testkit import lies
from voxseal_errors import InputError, UndecodableError
from voxseal_node.mpc import sharing
from voxseal_node.protocol.openings import Relay, Undecided

VALUES = [7, 8, 9]
SHARES = sharing.deal(np.array(VALUES), 2, 5).astype(np.int64)


def public(simulator, label=b"label"):
    """Each keeper's conversation, and its answer."""
    conversations = [p.run(p.party.open(SHARES[i])) for i, p in enumerate(simulator.participants(label))]
    return conversations, [next(conversation) for conversation in conversations]


def sealed(simulator, label=b"label", shares=SHARES):
    conversations = [p.reveal(shares[i]) for i, p in enumerate(simulator.participants(label))]
    return conversations, [next(conversation) for conversation in conversations]


def signed(*answers):
    return Relay(points=[a and a.points for a in answers], signatures=[a and a.signature for a in answers])


def copies(*answers, to=0):
    return Relay(points=[answer and answer.copies[to] for answer in answers])


def result(conversation, relay):
    with pytest.raises(StopIteration) as end:
        conversation.send(relay)
    return end.value.value.tolist()


def test_a_keeper_that_is_run_again_signs_the_same_points(five):
    assert public(five)[1] == public(five)[1]


def test_points_that_follow_from_the_rest_may_be_left_out(five):
    (first, *_), answers = public(five)
    relay = lies.changed(signed(*answers), points=(None, answers[1].points, answers[2].points, None, None))
    assert result(first, relay) == VALUES


def test_three_keepers_points_open_nothing(five):
    (first, *_), answers = public(five)
    with pytest.raises(UndecodableError, match="fewer than 4"):
        first.send(signed(*answers[:3]))


@pytest.mark.parametrize("lie", [lies.unsigned, lies.wrong_label])
def test_right_points_do_not_count_without_a_signature_for_this_round(five, lie):
    (first, *_), answers = public(five)
    with pytest.raises(UndecodableError, match="fewer than 4"):
        first.send(signed(*answers[:3], lie(five.seats[3], answers[3])))


def test_one_keeper_cannot_sign_for_another(five):
    (first, *_), answers = public(five)
    with pytest.raises(UndecodableError, match="fewer than 4"):
        first.send(
            signed(*answers[:3], lies.signed_points(five.seats[2], answers[3].label, answers[3].points))
        )


def test_a_liars_points_cannot_be_used_to_imply_an_honest_keepers(five):
    (first, *_), answers = public(five)
    wrong = lies.noise(five.seats[2], answers[2])
    relay = lies.changed(
        signed(*answers[:2], wrong, *answers[3:]), points=(None, answers[1].points, wrong.points)
    )
    with pytest.raises(UndecodableError):
        first.send(relay)


def test_five_points_correct_a_liar_and_four_detect_one(five):
    (first, second, *_), answers = public(five)
    answers[2] = lies.one_wrong_point(five.seats[2], answers[2])
    assert result(first, signed(*answers)) == VALUES
    with pytest.raises(UndecodableError):
        second.send(signed(*answers[:4]))


def test_points_of_another_length_are_refused(five):
    (first, *_), answers = public(five)
    with pytest.raises(InputError):
        first.send(signed(*answers[:4], lies.too_few_points(five.seats[4], answers[4])))


def test_a_sealed_result_waits_for_a_fifth_point_to_outvote_a_liar(five):
    (first, *_), answers = sealed(five)
    answers[1] = sealed(five, shares=SHARES + 1)[1][1]
    assert first.send(copies(*answers[:4])) == Undecided()
    assert result(first, copies(*answers)) == VALUES


def test_a_copy_for_another_keeper_or_request_or_one_sent_back_to_its_sender_does_not_count(five):
    _, answers = sealed(five)
    for wrong in (answers[3].copies[1], sealed(five, b"other")[1][3].copies[0], answers[0].copies[3]):
        participant = five.participants(b"label")[0]
        next(first := participant.reveal(SHARES[0]))
        assert first.send(Relay(points=(*copies(*answers[:3]).points, wrong))) == Undecided()
        assert participant.answered == 0


def test_a_sealed_copy_of_another_length_does_not_count(five):
    (first, *_), answers = sealed(five)
    answers[1] = sealed(five, shares=SHARES[:, :2])[1][1]
    assert result(first, copies(*answers)) == VALUES


def test_a_keeper_is_not_kept_undecided_for_ever(five):
    (first, *_), answers = sealed(five)
    assert first.send(copies(*answers[:3])) == Undecided()
    with pytest.raises(UndecodableError):
        first.send(copies(*answers[:3]))
