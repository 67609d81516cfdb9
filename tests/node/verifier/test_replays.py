from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit.driver import random_hash
from voxseal_errors import TooManyRequestsError
from voxseal_node.verifier import replays


def test_one_recording_sent_many_times_at_once_is_accepted_once(wallet, alice):
    wallet.enroll("alice", alice.enrollment, free_speech=True)
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: wallet.verify("alice", alice.probes[0]).outcome, range(4)))
    assert sorted(outcomes) == ["accepted", "replay", "replay", "replay"]


def test_only_the_latest_recordings_are_remembered(wallet, rig, alice, monkeypatch):
    monkeypatch.setattr(replays, "REMEMBERED", 1)
    wallet.enroll("alice", alice.enrollment, free_speech=True)
    outcomes = [wallet.verify("alice", alice.probes[index]).outcome for index in (0, 0, 1, 0)]
    assert outcomes == ["accepted", "replay", "accepted", "accepted"]


def test_a_lease_is_exclusive_until_it_ends_or_its_replica_is_presumed_dead(rig, monkeypatch):
    monkeypatch.setattr(replays, "_WAIT_SECONDS", 0)
    holder, lease = random_hash(), rig.verifier.replays.lease
    with lease(holder):
        with pytest.raises(TooManyRequestsError), lease(holder):
            pass
        rig.advance(replays.LEASE_SECONDS + 1, jobs=False)
        with lease(holder):
            pass
