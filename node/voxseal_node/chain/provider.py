"""web3.py over Voxseal's own HTTP client, set up to make no request that its caller did not ask for."""

from collections.abc import Callable
from typing import Any

from web3 import BaseProvider, Web3
from web3.types import RPCEndpoint, RPCResponse


class _Provider(BaseProvider):
    global_ccip_read_enabled = False
    """EIP-3668 would let a contract name URLs for this process to fetch."""

    def __init__(self, request: Callable[..., Any]) -> None:
        super().__init__()
        self._request = request

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        return {"jsonrpc": "2.0", "id": 1, "result": self._request(method, *params)}


def connect(request: Callable[..., Any]) -> Web3:
    """`request(method, *params)` returns a result or raises, and web3.py lets what it raises through."""
    # The default middleware asks for the chain id before each call, and looks up ENS names.
    return Web3(_Provider(request), middleware=[], ens=None)
