import numpy as np
import pytest

from biometrics.audio import RATE, load
from voxseal import AudioError


def test_a_stranger_joined_to_the_holder_is_refused_and_costs_nothing(wallet, campplus, alice, mallory):
    joined = np.r_[load(mallory.probes[0])[: 3 * RATE], *map(load, alice.probes[:2])], RATE
    assert campplus.template(alice.enrollment[:1]) @ campplus.embed(joined) >= campplus.threshold
    wallet.enroll("alice", alice.enrollment[:1], free_speech=True)
    challenge = wallet.challenge("alice")
    with pytest.raises(AudioError, match="more than one person"):
        wallet.verify("alice", joined, challenge=challenge)
    assert wallet.audit("alice").receipts == []
    assert wallet.verify("alice", alice.enrollment[1], challenge=challenge)
