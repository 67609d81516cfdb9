"""Every keeper ends up with the keys that it may have, and no keeper with the one that it must lack."""

from itertools import combinations

import pytest

from testkit import lies
from testkit.lies import changed
from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.mpc import decoding
from voxseal_node.mpc.sharing import ELEMENT
from voxseal_node.protocol import group_keys
from voxseal_node.protocol.group_keys import EPOCH_SECONDS, Delivery, ForwardRequest, KeySet, deliver
from voxseal_node.protocol.seat import Seat
from voxseal_node.protocol.signing import Domain
from voxseal_node.protocol.wire import split

EPOCH = 7


def forward(delivery, seat, epoch=EPOCH):
    return group_keys.forward(ForwardRequest(committee=0, epoch=epoch, draw=delivery), seat)


def open_set(seat, *draws):
    """Each draw is a drawer, what it drew, and others' forwards."""
    own = [deliver(*draw, seat.index) for draw in draws]
    return group_keys.open_set(KeySet(committee=0, epoch=EPOCH, draws=own), seat)


def honest(simulator, drawer):
    return drawer, group_keys.draw(EPOCH, simulator.seats[drawer]), []


def share_of(keys):
    return keys.prss.random(b"label", 8).astype(ELEMENT)


def assert_consistent(simulator, *draws):
    keys = [open_set(seat, *draws) for seat in simulator.seats]
    basis = {index: share_of(keys[index]) for index in range(simulator.committee.degree + 1)}
    assert decoding.interpolate(basis, range(len(keys))).tolist() == [share_of(own).tolist() for own in keys]
    assert len({own.digest for own in keys}) == 1


def test_any_two_drawers_give_every_keeper_shares_on_one_line(five):
    for draws in combinations([honest(five, drawer) for drawer in range(5)], 2):
        assert_consistent(five, *draws)


def test_any_three_drawers_do_on_nine(nine):
    assert_consistent(nine, *(honest(nine, drawer) for drawer in (8, 0, 4)))


def test_each_key_reaches_every_keeper_but_one_even_when_it_is_forwarded(five):
    _, drawn, _ = honest(five, 0)
    context = f"group keys {lies.draw_digest(five.seats[0], EPOCH, drawn.digests)}"
    forwards = [forward(deliver(0, drawn, [], seat.index), seat) for seat in five.seats]
    held = [
        {
            key
            for p in deliver(0, drawn, forwards, s.index).parcels
            for key in split(s.keys.unseal(p, context))
        }
        for s in five.seats
    ]
    lacked = [held[0] - own for own in held[1:]]
    assert [len(keys) for keys in lacked] == [1] * 4 and set().union(*lacked) == held[0]


@pytest.mark.parametrize("lie", [lies.junk_parcels, lies.no_parcels])
def test_a_keeper_that_the_drawer_cheated_finds_its_keys_in_the_forwards(five, lie):
    drawn = lies.chosen_draw(five.seats[0], EPOCH, cheated=[4])
    with pytest.raises(UnavailableError, match="not sent"):
        forward(deliver(0, drawn, [], 4), five.seats[4])
    forwards = [forward(deliver(0, drawn, [], index), five.seats[index]) for index in (1, 2, 3)]
    assert_consistent(five, (0, drawn, [lie(five.seats[0], forwards[0]), *forwards]), honest(five, 1))


def test_two_keepers_of_nine_cannot_leave_two_others_without_keys(nine):
    drawn = lies.chosen_draw(nine.seats[0], EPOCH, cheated=[7, 8])
    junk, *forwards = (forward(deliver(0, drawn, [], index), nine.seats[index]) for index in range(1, 7))
    forwards.insert(0, lies.junk_parcels(nine.seats[1], junk))
    assert_consistent(nine, (0, drawn, forwards), honest(nine, 1), honest(nine, 2))


def test_a_key_too_short_to_forward_is_not_acknowledged(five):
    drawn = lies.chosen_draw(five.seats[0], EPOCH, first_key=b"short")
    with pytest.raises(UnavailableError, match="not sent"):
        forward(deliver(0, drawn, [], 2), five.seats[2])


def test_a_drawer_cannot_choose_the_key_that_it_lacks(five):
    own = honest(five, 0)
    first, second = (open_set(five.seats[2], own, honest(five, 1)) for _ in range(2))
    assert share_of(first).tolist() != share_of(second).tolist() and first.digest != second.digest


def test_the_order_of_the_draws_is_part_of_a_sets_digest(five):
    draws = honest(five, 0), honest(five, 1)
    assert open_set(five.seats[2], *draws).digest != open_set(five.seats[2], *reversed(draws)).digest


@pytest.mark.parametrize("drawers", [(), (0,), (0, 0), (0, 1, 1), (0, 1, 2)])
def test_a_set_needs_exactly_two_different_drawers(five, drawers):
    with pytest.raises(NotAuthorisedError, match="different keepers"):
        open_set(five.seats[3], *(honest(five, drawer) for drawer in drawers))


def test_a_draw_for_another_epoch_drawer_committee_or_chain_is_refused(five):
    seat, committee = five.seats[1], five.committee
    delivery = deliver(*honest(five, 0), 1)
    reseated = changed(committee, members=(*committee.members[:3], *committee.members[:2:-1]))
    for arguments in (
        (delivery, seat, EPOCH + 1),
        (changed(delivery, drawer=2), seat),
        (changed(delivery, drawer=5), seat),
        (changed(delivery, digests=delivery.digests[::-1]), seat),
        (delivery, Seat(changed(committee, id=1), seat.key, seat.keys, seat.domain)),
        (delivery, Seat(reseated, seat.key, seat.keys, seat.domain)),
        (delivery, Seat(committee, seat.key, seat.keys, Domain(2, seat.domain.contract))),
    ):
        with pytest.raises(NotAuthorisedError, match="did not sign"):
            forward(*arguments)
    assert len(forward(delivery, seat).parcels) == 5


def test_a_keeper_cannot_have_its_missing_key_forwarded_by_signing_it_into_a_draw_of_its_own(five):
    thief, forwarder = five.seats[1], five.seats[2]
    _, drawn, _ = honest(five, 0)
    # The first digest is of the key that keeper 1 lacks. In its own draw, every key is one that it may have.
    digests = drawn.digests[:32] * 4
    digest = lies.draw_digest(thief, EPOCH, digests)
    parcels = [drawn.parcels[2]]
    with pytest.raises(UnavailableError, match="not sent"):
        forward(
            Delivery(drawer=1, digests=digests, signature=thief.key.sign(digest), parcels=parcels), forwarder
        )


def test_a_set_serves_its_own_committee_for_its_day_and_those_on_either_side(five):
    keys = open_set(five.seats[0], honest(five, 0), honest(five, 1))
    first, end = (EPOCH - 1) * EPOCH_SECONDS, (EPOCH + 2) * EPOCH_SECONDS
    for inside, outside in ((first, first - 1), (end - 1, end)):
        keys.require_for(five.committee, inside)
        with pytest.raises(UnavailableError, match="not of today"):
            keys.require_for(five.committee, outside)
    with pytest.raises(NotAuthorisedError, match="another committee"):
        keys.require_for(changed(five.committee, id=1), first)
