"""Ethereum's JSON-RPC."""

import json
import re
import time
from functools import cached_property
from typing import Any, NamedTuple

from voxseal_errors import UnavailableError
from voxseal_node.protocol.wire import from_hex
from voxseal_node.transport.remote import Remote, printable

_THROTTLED_PAUSES = (0.25, 1.0)
"""Seconds before each further try. Providers count requests by the second."""
_EXECUTING = ("eth_call", "eth_estimateGas")
_QUANTITY = re.compile("0x[0-9a-fA-F]+")
_REVERT_DATA = re.compile(r"(?:Reverted |err: )?(0x(?:[0-9a-fA-F]{2})*)(?: |$)")
"""Bare, or as older versions of Nethermind word it."""
_REVERT_WORDING = re.compile("(?:execution |err: )?revert", re.IGNORECASE)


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
        return _quantity(self._request("eth_chainId"))

    def __call__(self, method: str, *params: object) -> Any:
        if self._expected is not None and self.chain_id != self._expected:
            served = self.__dict__.pop("chain_id")
            raise UnavailableError(f"the Ethereum node serves chain {served}, not {self._expected}")
        return self._request(method, *params)

    def number(self, method: str, *params: object) -> int:
        return _quantity(self(method, *params))

    def block(self, tag: str) -> Block:
        block = self("eth_getBlockByNumber", tag, False)
        if not isinstance(block, dict):
            raise UnavailableError(f"the Ethereum node has no {tag} block yet")
        if block.get("baseFeePerGas") is None:
            raise UnavailableError("this chain has no EIP-1559 base fee; use one that does")
        return Block(*(_quantity(block.get(field)) for field in ("number", "timestamp", "baseFeePerGas")))

    def close(self) -> None:
        self._remote.close()

    def _request(self, method: str, *params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        for pause in (0, *_THROTTLED_PAUSES):
            if pause:  # Even a sleep of zero would give up the processor.
                time.sleep(pause)
            status, body = self._remote.send("POST", json=request)
            try:
                reply = json.loads(body)
            except (ValueError, RecursionError):
                reply = None
            match status, reply:
                # Not an RpcError, which would have a reader of events split its query into still more requests.
                case (429, _) | (_, {"error": {"code": 429}}):
                    continue
                case _, {"error": dict(error)}:
                    raise _refusal(method, error)
                case _, {"result": result}:
                    return result
            raise UnavailableError(f"the Ethereum node sent an unreadable reply (HTTP {status})")
        raise UnavailableError(
            "the Ethereum node is limiting requests; try again, or use one that allows more"
        )


def _refusal(method: str, error: dict[str, Any]) -> RpcError:
    """Recent nodes give a revert code 3 and its data in hexadecimal. Older ones each have their own form."""
    message, data = str(error.get("message")), error.get("data")
    if isinstance(data, dict):  # Hardhat's.
        data = data.get("data")
    if method in _EXECUTING:
        if found := _REVERT_DATA.match(str(data)):
            return RevertError(from_hex(found[1]))
        if error.get("code") == 3 or any(_REVERT_WORDING.match(str(text)) for text in (message, data)):
            return RevertError(b"")
    return RpcError(f"the Ethereum node refused {method}: {printable(message)}")


def _quantity(value: object) -> int:
    if not (isinstance(value, str) and _QUANTITY.fullmatch(value)):
        raise UnavailableError("the Ethereum node sent something else in place of a number")
    return int(value, 16)
