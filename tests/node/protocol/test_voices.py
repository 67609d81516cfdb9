from hypothesis import given
from hypothesis import strategies as st

from testkit.driver import random_hash
from voxseal_node.protocol.enrollment import enrollment_id
from voxseal_node.protocol.voices import new_nonce, new_tag, tag_in
from voxseal_node.protocol.wire import from_hex

HOLDER = "0x" + "11" * 20
wrapping = st.lists(st.binary(max_size=40) | st.just(b"vox1")).map(b"".join)


@given(wrapping, wrapping)
def test_a_tag_is_found_however_a_relayer_wraps_the_call_and_cannot_be_planted(before, after):
    nonce, decoy, untagged = new_nonce(tag := new_tag()), new_nonce(new_tag()), random_hash()
    calldata = from_hex(decoy) + before + from_hex(nonce) + from_hex(untagged) + after
    assert tag_in(calldata, HOLDER, enrollment_id(HOLDER, nonce)) == tag
    assert tag_in(calldata, HOLDER, enrollment_id(HOLDER, untagged)) is None
