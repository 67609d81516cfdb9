"""Masks follow from the label and from all that was opened, so that a retry is safe and nothing else shares them."""

import numpy as np
import pytest

from testkit.circuits import Parties
from voxseal_errors import UndecodableError
from voxseal_node.mpc.party import Party
from voxseal_node.mpc.sharing import ABSENT, ELEMENT

PRSS = Parties(5, 1).prss(0)
ZEROS = np.zeros(8, np.int64)


def after(opened, label=b"label"):
    """The points that a keeper gives on the same shares, once it has been told these values."""
    party = Party(PRSS, label)
    next(first := party.open(ZEROS))
    with pytest.raises(StopIteration):
        first.send(np.full(8, opened, ELEMENT))
    return tuple(next(party.open(ZEROS)).points)


def test_a_keeper_that_is_run_again_gives_the_same_points():
    assert after(1) == after(1)


def test_another_request_or_another_opening_has_other_masks():
    assert len({after(1), after(2), after(1, b"other")}) == 3


def test_no_two_draws_are_the_same():
    party = Party(PRSS, b"label")
    assert party.random(8).tolist() != party.random(8).tolist()


@pytest.mark.parametrize(("absent", "row"), [(None, 0), (np.array([0]), 1)])
def test_only_a_score_may_fail_to_open(absent, row):
    next(opening := Party(PRSS, b"label").open(ZEROS.reshape(2, 4), absent))
    opened = np.zeros((2, 4), ELEMENT)
    opened[row, 0] = ABSENT
    with pytest.raises(UndecodableError):
        opening.send(opened.ravel())
