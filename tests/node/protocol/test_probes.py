"""Whatever a verifier sends, a keeper either refuses it or has a share on the one polynomial that was signed."""

import os
from hashlib import sha256

import numpy as np
import pytest
from pydantic import ValidationError

from testkit.driver import unit_vector
from testkit.lies import changed
from voxseal_errors import NotAuthorisedError
from voxseal_node.mpc import decoding, sharing
from voxseal_node.protocol import probes, sealing
from voxseal_node.protocol.attempts import Probe
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.wire import ZERO_ADDRESS

VOICE = unit_vector(1)


def deal(simulator):
    return probes.deal(VOICE, simulator.committee, simulator.channels, "context")


def share_of(simulator, index, probe, commitment, context="context", verifier=None):
    verifier = verifier or simulator.verifier.address
    return probes.share_of(probe, commitment, verifier, context, simulator.seats[index])


@pytest.mark.parametrize("size", ["five", "nine"])
def test_the_shares_lie_on_one_polynomial_through_the_probe(request, size):
    simulator = request.getfixturevalue(size)
    commitment, sent = deal(simulator)
    shares = [share_of(simulator, index, probe, commitment) for index, probe in enumerate(sent)]
    basis = dict(enumerate(shares[: simulator.committee.degree + 1]))
    expected = [sharing.reduced(sharing.round_vector(VOICE)), *shares]
    assert np.array_equal(decoding.interpolate(basis, range(-1, len(shares))), expected)


def test_a_keeper_is_not_sent_the_seed_that_would_open_the_probe(five):
    _, sent = deal(five)
    for index, probe in enumerate(sent):
        seeds = sealing.decrypt(five.channels[index].key, probe.seeds, "context")
        lacked = probe.digests[32 * index :][:32]
        assert len(seeds) == 4 * 32
        assert all(sha256(seeds[at : at + 32]).digest() != lacked for at in range(0, len(seeds), 32))


def test_seeds_other_than_the_signed_ones_are_refused(five):
    (commitment, (probe, *_)), key = deal(five), five.channels[0].key
    seeds = sealing.decrypt(key, probe.seeds, "context")
    for wrong in (seeds[:96] + os.urandom(32), seeds[32:] + seeds[:32], seeds[:96], seeds + seeds[:32], b""):
        with pytest.raises(NotAuthorisedError):
            share_of(five, 0, changed(probe, seeds=sealing.encrypt(key, wrong, "context")), commitment)


def test_a_probe_for_another_commitment_keeper_request_or_verifier_is_refused(five):
    commitment, (probe, neighbours, *_) = deal(five)
    for arguments in (
        (None, commitment),
        (probe, deal(five)[0]),
        (changed(probe, offset=probe.offset[::-1]), commitment),
        (neighbours, commitment),
        (probe, commitment, "another context"),
        (probe, commitment, "context", ZERO_ADDRESS),
    ):
        with pytest.raises(NotAuthorisedError):
            share_of(five, 0, *arguments)


@pytest.mark.parametrize("boundary", [128, 158, 162, 192])
def test_one_commitment_cannot_be_read_as_two_probes(five, boundary):
    """The last keeper has no use for the last digest."""
    commitment, (*_, probe) = deal(five)
    joined = probe.digests + probe.offset
    with pytest.raises(NotAuthorisedError):
        share_of(five, 4, changed(probe, digests=joined[:boundary], offset=joined[boundary:]), commitment)


def test_half_an_element_is_refused(five):
    _, (probe, *_) = deal(five)
    probe = changed(probe, offset=probe.offset[1:])
    with pytest.raises(NotAuthorisedError):
        share_of(five, 0, probe, digest_of(probe.digests + probe.offset))


def test_a_channel_holds_no_more_than_a_key_since_keepers_cache_it(five):
    _, (probe, *_) = deal(five)
    with pytest.raises(ValidationError):
        Probe.model_validate(probe.model_dump() | {"channel": probe.channel + b"."})
