"""Voice checks that others rely on, and that therefore need the key: for a contract, and for a credential."""

from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.credentials import messages as credentials
from voxseal_node.holder.client import Client
from voxseal_node.protocol import attestation
from voxseal_node.protocol.signin import RequestFor
from voxseal_node.protocol.wire import Address, Hash, parse, to_hex


def attest(
    client: Client, request_for: RequestFor, contract: str, action: str | bytes
) -> attestation.AttestedVerdict:
    act = attestation.Act(
        target=parse(Address, contract, "the contract's address"),
        action=parse(Hash, to_hex(action) if isinstance(action, bytes) else action, "the action, a bytes32,"),
    )
    request = request_for(act.digest(client.network.domain))
    if request.holder_signature is None:
        raise NotAuthorisedError(attestation.NEEDS_KEY)
    return attestation.attested(client.verify(request), request.holder_signature)


def ask_for_offer(client: Client, request_for: RequestFor) -> credentials.OfferedVerdict:
    request = request_for(credentials.ACTION)
    if request.holder_signature is None:
        raise NotAuthorisedError(credentials.NEEDS_KEY)
    return client.verifiers[request.attempt.verifier].call(credentials.OFFER, request)
