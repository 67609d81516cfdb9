"""The verifier as the relayer of the holders whose keys it keeps."""

from collections.abc import Callable

from voxseal_node.holder.verifiers import Verifiers
from voxseal_node.network import Network
from voxseal_node.protocol.consent import Erasure
from voxseal_node.protocol.enrollment import SignedEnroll, enrollment_id
from voxseal_node.protocol.signin import GrantRequest, MinedTransaction
from voxseal_node.protocol.wire import Address
from voxseal_node.transport.endpoints import Endpoint, Request
from voxseal_node.verifier.relay import Relay


class OwnRelay(Verifiers):
    """Called directly, since a verifier may not reach its own public address.

    Each enrollment counts as a client of its own, so only the allowance for everyone limits a bulk job.
    """

    def __init__(self, network: Network, relay: Relay) -> None:
        super().__init__(network)
        self._relay = relay

    def relay(
        self,
        relayer: Address,
        endpoint: Endpoint[Request, MinedTransaction],
        request: Request,
        done: Callable[[], bool],
    ) -> MinedTransaction:
        if isinstance(request, SignedEnroll):
            return self._relay.enroll(request, enrollment_id(request.message.holder, request.message.nonce))
        if isinstance(request, GrantRequest):
            return self._relay.grant(request, request.message.enrollment)
        assert isinstance(request, Erasure)
        return self._relay.erase(request)

    def relay_anywhere(
        self,
        first: Address,
        endpoint: Endpoint[Request, MinedTransaction],
        request: Request,
        done: Callable[[], bool],
    ) -> MinedTransaction:
        return self.relay(first, endpoint, request, done)
