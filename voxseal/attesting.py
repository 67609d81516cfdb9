"""Checking a voice for one action of one contract."""

from collections.abc import Callable

from biometrics.errors import NotAuthorisedError
from node.holder.client import Client
from node.protocol.attestation import NEEDS_KEY, Act, AttestedVerdict, attested
from node.protocol.signin import VerificationRequest
from node.protocol.wire import Address, Hash, parse, to_hex


def attest(
    client: Client, attempt: Callable[[Hash], VerificationRequest], contract: str, action: str | bytes
) -> AttestedVerdict:
    act = Act(
        target=parse(Address, contract, "the contract's address"),
        action=parse(Hash, to_hex(action) if isinstance(action, bytes) else action, "the action, a bytes32,"),
    )
    request = attempt(act.digest(client.network.domain))
    if request.holder_signature is None:
        raise NotAuthorisedError(NEEDS_KEY)
    return attested(client.verify(request), request.holder_signature)
