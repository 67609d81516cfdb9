"""Ethereum's JSON-RPC."""

import json
from functools import cached_property
from typing import Any, NamedTuple

from biometrics.errors import UnavailableError
from node.protocol.wire import from_hex
from node.remote import Remote, printable


class RpcError(UnavailableError):
    """The node answered with an error."""


class RevertError(RpcError):
    def __init__(self, data: bytes) -> None:
        super().__init__("a contract refused the call")
        self.data = data


class Block(NamedTuple):
    number: int
    time: int
    base_fee: int


class Rpc:
    def __init__(self, url: str, *, chain_id: int | None = None) -> None:
        """With a `chain_id`, a node that serves any other chain is refused before it is believed."""
        self._remote = Remote(url, "the Ethereum node", timeout=5)
        self._expected = chain_id

    @cached_property
    def chain_id(self) -> int:
        return int(self._request("eth_chainId"), 16)

    def __call__(self, method: str, *params: object) -> Any:
        if self._expected is not None and self.chain_id != self._expected:
            served = self.__dict__.pop("chain_id")
            raise UnavailableError(f"the Ethereum node serves chain {served}, not {self._expected}")
        return self._request(method, *params)

    def number(self, method: str, *params: object) -> int:
        return int(self(method, *params), 16)

    def block(self, tag: str) -> Block:
        block = self("eth_getBlockByNumber", tag, False)
        if block is None:
            raise UnavailableError(f"the Ethereum node has no {tag} block yet")
        return Block(*(int(block[field], 16) for field in ("number", "timestamp", "baseFeePerGas")))

    def close(self) -> None:
        self._remote.close()

    def _request(self, method: str, *params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        status, body = self._remote.send("POST", json=request)
        try:
            reply = json.loads(body)
        except ValueError:
            reply = None
        match reply:
            # EIP-1474 gives execution errors code 3, though some nodes use another with the same data.
            case {"error": {"data": str(data)}} if data.startswith("0x"):
                raise RevertError(from_hex(data))
            case {"error": {"code": 3}}:
                raise RevertError(b"")
            case {"error": {"message": str(message)}}:
                raise RpcError(f"the Ethereum node refused {method}: {printable(message)}")
            case {"result": result}:
                return result
        raise UnavailableError(f"the Ethereum node sent an unreadable reply (HTTP {status})")
