import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from voxseal_node.mpc import decoding, sharing
from voxseal_node.mpc.sharing import ABSENT, PRIME

COMMITTEES = st.sampled_from([(5, 1), (6, 1), (9, 2)])
VALUES = st.lists(st.sampled_from([0, 1, PRIME - 1]) | st.integers(0, PRIME - 1), min_size=1, max_size=5)


def rows_of(values, keepers=5, degree=1):
    return dict(enumerate(sharing.deal(np.array(values), 2 * degree, keepers)))


@given(COMMITTEES, VALUES, st.data())
def test_values_open_whichever_t_keepers_lie_about_each(committee, values, data):
    (keepers, degree), rows = committee, rows_of(values, *committee)
    for position in range(len(values)):
        for liar in data.draw(st.sets(st.integers(0, keepers - 1), max_size=degree)):
            rows[liar][position] = data.draw(st.sampled_from([0, 1, PRIME, ABSENT]))
    assert decoding.decode(rows, degree=degree, needed=keepers - degree).tolist() == values


@given(st.permutations(range(5)), st.integers(1, PRIME - 1))
def test_four_points_with_one_wrong_or_absent_open_nothing_for_that_value_alone(order, error):
    rows = rows_of([7, 8, 9])
    del rows[order[0]]
    rows[order[1]][0], rows[order[2]][2] = ABSENT, (int(rows[order[2]][2]) + error) % PRIME
    assert decoding.decode(rows, degree=1, needed=4).tolist() == [ABSENT, 8, ABSENT]
    assert not decoding.agree(rows, 1)


def test_three_points_open_nothing():
    rows = rows_of([7])
    assert decoding.decode({i: rows[i] for i in (0, 2, 4)}, degree=1, needed=4).tolist() == [ABSENT]


def test_absent_is_not_taken_for_the_element_that_it_would_reduce_to():
    rows = {keeper: np.array([ABSENT % PRIME, ABSENT], "<u2") for keeper in range(4)}
    assert decoding.agree(rows, 1)
    rows[0][0] = ABSENT
    assert decoding.decode(rows, degree=1, needed=4).tolist() == [ABSENT, ABSENT]
    assert not decoding.agree(rows, 1)
