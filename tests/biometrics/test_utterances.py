import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxseal_biometrics.utterances import require_same_speaker
from voxseal_errors import AudioError


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12))
def test_clips_are_refused_exactly_when_they_are_of_several_people(people):
    agreement = np.where(np.equal.outer(people, people), 0.4, -0.1)
    if len(set(people)) == 1:
        require_same_speaker(agreement)
    else:
        with pytest.raises(AudioError, match="different people"):
            require_same_speaker(agreement)


def test_one_unlucky_pair_among_agreeing_clips_is_forgiven():
    require_same_speaker(np.array([[1, 0.3, -0.1], [0.3, 1, 0.2], [-0.1, 0.2, 1]]))


def test_one_lucky_pair_does_not_let_a_stranger_in():
    with pytest.raises(AudioError, match="number 3 against"):
        require_same_speaker(np.array([[1, 0.3, 0.05], [0.3, 1, -0.2], [0.05, -0.2, 1]]))
