"""The verifier as the relayer of the holders whose keys it keeps."""

from collections.abc import Callable

from node.endpoints import Endpoint, Request
from node.holder.verifiers import Verifiers
from node.network import Network
from node.protocol.consent import Erasure
from node.protocol.enrollment import SignedEnroll, enrollment_id
from node.protocol.signin import GrantRequest, Mined
from node.protocol.wire import Address
from node.verifier.relay import Relay


class OwnRelay(Verifiers):
    """Called directly, since a verifier may not reach its own public address.

    Each enrollment counts as a client of its own, so only the allowance for everyone limits a bulk job.
    """

    def __init__(self, network: Network, relay: Relay) -> None:
        super().__init__(network)
        self._relay = relay

    def relay(
        self, relayer: Address, endpoint: Endpoint[Request, Mined], request: Request, done: Callable[[], bool]
    ) -> Mined:
        if isinstance(request, SignedEnroll):
            return self._relay.enroll(request, enrollment_id(request.message.holder, request.message.nonce))
        if isinstance(request, GrantRequest):
            return self._relay.grant(request, request.message.enrollment)
        assert isinstance(request, Erasure)
        return self._relay.erase(request)

    def relay_anywhere(
        self, first: Address, endpoint: Endpoint[Request, Mined], request: Request, done: Callable[[], bool]
    ) -> Mined:
        return self.relay(first, endpoint, request, done)
