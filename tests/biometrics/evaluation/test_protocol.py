from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from voxseal_biometrics.evaluation import protocol
from voxseal_biometrics.evaluation.clips import Clip


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, "mon", "tue"])), max_size=20))
def test_a_probe_never_shares_a_clip_or_an_avoidable_session_with_its_enrollment(labels):
    clips = [Clip(Path(), *label) for label in labels]
    plan, flattered = protocol.plan(clips), 0
    for enrollment in plan.enrollments:
        (speaker,) = {clips[place].speaker for place in enrollment}
        probes = [place for place in plan.probes if clips[place].speaker == speaker]
        assert probes and not set(probes) & set(enrollment) and len(enrollment) <= 3
        if {(speaker, "mon"), (speaker, "tue")} <= set(labels):
            assert not {clips[p].session for p in probes} & {None, *(clips[p].session for p in enrollment)}
        else:
            flattered += 1
    assert plan.one_session == flattered
    assert len(plan.enrollments) == sum([name for name, _ in labels].count(speaker) > 1 for speaker in "abc")


def test_every_impostor_pair_is_used_until_there_are_too_many(monkeypatch):
    pairs = protocol.impostor_pairs(np.array([0, 1]), np.array([0, 1, 2]))
    assert np.transpose(pairs).tolist() == [[0, 1], [0, 2], [1, 0], [1, 2]]

    monkeypatch.setattr(protocol, "MAX_IMPOSTOR_TRIALS", 1000)
    enrolled, spoken = np.arange(6000), np.arange(1_000_000) % 6000
    first, second = protocol.impostor_pairs(enrolled, spoken)
    assert 990 < len(set(zip(first, second, strict=True))) == len(first) <= 1000
    assert (enrolled[first] != spoken[second]).all()
