import msgpack
import pytest

from voxseal_errors import InputError
from voxseal_node.protocol.attempts import Decision, Settlement, SignedDecision
from voxseal_node.protocol.committee import MAX_KEEPERS
from voxseal_node.protocol.wire import ZERO_HASH
from voxseal_node.transport import frames


def test_the_message_with_the_most_parts_fits():
    decision = Decision(attempt=ZERO_HASH, check=ZERO_HASH, factors=1, outcome=1, consent=1)
    votes = [SignedDecision(decision=decision, signature=bytes(65))] * MAX_KEEPERS
    settlement = Settlement(attempt=ZERO_HASH, decisions=votes)
    assert frames.decode(frames.encode(settlement), [Settlement]) == settlement


@pytest.mark.parametrize("empty", [[], {}])
def test_a_frame_full_of_containers_is_refused_before_it_is_all_unpacked(empty):
    frame = msgpack.packb(["Settlement", {"attempt": ZERO_HASH, "decisions": [[empty] * 16] * 16}])
    with pytest.raises(InputError, match="not a message that is expected"):
        frames.decode(frame, [Settlement])
