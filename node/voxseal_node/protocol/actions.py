"""What a voice check approves. The holder signs it in the attempt, and keepers copy it into the receipt."""

from collections.abc import Callable

from voxseal_node.protocol.signin import VerificationRequest
from voxseal_node.protocol.signing import keccak
from voxseal_node.protocol.wire import ZERO_HASH, Hash, to_hex

RequestFor = Callable[[Hash], VerificationRequest]
"""Given an action, makes the request that checks a voice for it."""


def action_for(description: str | None) -> Hash:
    """With no description, a plain check. A command line may bring bytes that are not UTF-8."""
    return to_hex(keccak(description.encode(errors="surrogateescape"))) if description else ZERO_HASH
