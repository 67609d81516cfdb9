import numpy as np
import pytest

from voxseal import AudioError, InputError
from voxseal_biometrics.audio import RATE, load, to_bytes
from voxseal_node.apps.customers.clips import CLIP_SECONDS, KEPT_SECONDS


def test_clips_from_several_requests_enroll_one_person_once(customer, alice, mallory):
    *own, other = [customer.clip(clip) for clip in [*alice.enrollment, mallory.enrollment[0]]]
    assert all(clip["speech_seconds"] > 1 for clip in own)
    clips = [clip["clip"] for clip in own]
    with pytest.raises(AudioError, match=r"different people \(number 4"):
        customer.enroll(clips=[*clips, other["clip"]])
    customer.enroll(clips=clips, free_speech=True)
    assert customer.verify(alice.probes[0])["accepted"]
    assert customer.verify(alice.enrollment[0])["outcome"] == "replay"
    customer.clip(alice.enrollment[0])
    with pytest.raises(InputError, match="a clip is"):
        customer.enroll(clips=clips, replace=True)


def test_a_clip_is_useless_when_altered_expired_or_another_customers(rig, customers, alice):
    customer, other = customers(), customers()
    clip, _ = (each.clip(alice.enrollment[0])["clip"] for each in (customer, other))
    version, expiry, sealed = clip.split(".")

    def refused(who, token):
        with pytest.raises(InputError, match="a clip is"):
            who.enroll(clips=[token])

    refused(other, clip)
    for altered in (f"{version}.{int(expiry) + 9}.{sealed}", clip[:-8], "é", ""):
        refused(customer, altered)
    rig.advance(KEPT_SECONDS + 1, jobs=False)
    refused(customer, clip)
    rig.advance(0)
    with rig.verifier.context.database.connection() as connection:
        assert connection.rows("SELECT * FROM gatherings") == []


def test_an_unusable_clip_is_refused_at_once(customer, alice):
    with pytest.raises(AudioError, match="silent"):
        customer.clip(to_bytes((np.zeros(RATE), RATE)))
    with pytest.raises(AudioError, match="at most 30 s"):
        customer.clip(to_bytes((np.resize(load(alice.enrollment[0]), CLIP_SECONDS * RATE + 1), RATE)))


def test_erasing_someone_who_has_only_clips_succeeds_and_makes_them_useless(customer, alice):
    clip = customer.clip(alice.enrollment[0])["clip"]
    assert customer.erase()["status"] == "not enrolled"
    with pytest.raises(InputError, match="a clip is"):
        customer.enroll(clips=[clip])
