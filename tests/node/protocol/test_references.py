import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxseal_errors import InputError
from voxseal_node.protocol.references import read_id_or_reference, reference_of
from voxseal_node.protocol.wire import to_hex

ids = st.binary(min_size=32, max_size=32).map(to_hex)


@given(ids, st.sampled_from(["", " ", "-", ".", "\u2013", "\u2011", "\u00a0"]))
def test_a_reference_is_read_however_it_is_spaced(enrollment, gap):
    reference = reference_of(enrollment)
    assert read_id_or_reference(f" {reference.replace('-', gap)}\n") == reference
    assert read_id_or_reference(enrollment.upper()) == enrollment


@given(ids, st.integers(0, 15), st.integers(1, 9))
def test_one_wrong_digit_or_two_swapped_are_caught(enrollment, at, error):
    right = reference_of(enrollment).replace("-", "")
    misread = right[:at] + str((int(right[at]) + error) % 10) + right[at + 1 :]
    swapped = right[:at] + right[at : at + 2][::-1] + right[at + 2 :]
    for wrong in {misread, swapped} - {right}:
        with pytest.raises(InputError, match="digits is wrong"):
            read_id_or_reference(wrong)
