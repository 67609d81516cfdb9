"""The connection to an Ethereum node.

Every request, web3.py's included, goes through `Rpc.__call__`. It checks the chain id once, waits out rate
limits, and raises only Voxseal's own errors, which never quote the node's URL.
"""

import json
import re
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from eth_utils.address import is_hex_address, to_checksum_address

from voxseal_errors import UnavailableError
from voxseal_node.protocol.wire import Address, from_hex
from voxseal_node.transport.remote import Remote, printable

if TYPE_CHECKING:
    from web3 import Web3

BlockTag = Literal["latest", "pending", "finalized"]

_RETRY_PAUSES = (0.25, 1.0)
"""Seconds before each retry of a rate-limited request. Providers count requests by the second."""
_CAN_REVERT = ("eth_call", "eth_estimateGas")
_RETURNS_HEX = re.compile(
    "eth_(chainId|estimateGas|getBalance|getTransactionCount|maxPriorityFeePerGas|sendRawTransaction)"
)
_HEX = re.compile("0x[0-9a-fA-F]+")
_BYTES = re.compile("0x(?:[0-9a-fA-F]{2})*")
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


class Rpc:
    def __init__(self, url: str, *, chain_id: int | None = None) -> None:
        """With a `chain_id`, every request fails if the node serves another chain."""
        self._remote = Remote(url, "the Ethereum node", timeout=5)
        self._expected_chain_id = chain_id

    @cached_property
    def web3(self) -> "Web3":
        # Importing web3.py takes longer than a whole verification, whose reads are raw calls.
        from voxseal_node.chain.provider import connect

        return connect(lambda method, *params: _for_web3(method, params, self(method, *params)))

    @cached_property
    def chain_id(self) -> int:
        return int(_hex(self._request("eth_chainId")), 16)

    def block(self, tag: BlockTag) -> Block:
        block = self.web3.eth.get_block(tag)
        return Block(block["number"], block["timestamp"])

    def balance(self, address: Address) -> int:
        return self.web3.eth.get_balance(to_checksum_address(address))

    def transaction_count(self, address: Address, tag: BlockTag) -> int:
        return self.web3.eth.get_transaction_count(to_checksum_address(address), tag)

    def calldata(self, block: int, index: int) -> bytes:
        """Asked by position, because nodes drop their index of old transactions' hashes."""
        match self("eth_getTransactionByBlockNumberAndIndex", hex(block), hex(index)):
            case {"input": str(data)} if _BYTES.fullmatch(data):
                return from_hex(data)
        raise UnavailableError(f"the Ethereum node lacks a transaction of block {block}; use one that has it")

    def close(self) -> None:
        self._remote.close()

    def __call__(self, method: str, *params: object) -> Any:
        """Make one JSON-RPC request, and return its result undecoded."""
        if self._expected_chain_id is not None and (served := self.chain_id) != self._expected_chain_id:
            self.__dict__.pop("chain_id", None)  # The operator may point the URL at the right chain.
            raise UnavailableError(f"the Ethereum node serves chain {served}, not {self._expected_chain_id}")
        return self._request(method, *params)

    def _request(self, method: str, *params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        for pause in (0, *_RETRY_PAUSES):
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
                    raise _parse_error(method, error)
                case _, {"result": result}:
                    return result
            raise UnavailableError(f"the Ethereum node sent an unreadable reply (HTTP {status})")
        raise UnavailableError(
            "the Ethereum node is limiting requests; try again, or use one that allows more"
        )


def _parse_error(method: str, error: dict[str, Any]) -> RpcError:
    """Recent nodes give a revert code 3 and its data in hexadecimal. Older ones each have their own form.

    web3.py's parser leaves those forms undecoded, and takes any error whose data is null for a revert.
    """
    message, data = str(error.get("message")), error.get("data")
    if isinstance(data, dict):  # Hardhat nests it.
        data = data.get("data")
    if method in _CAN_REVERT:
        if found := _REVERT_DATA.match(str(data)):
            return RevertError(from_hex(found[1]))
        if error.get("code") == 3 or any(_REVERT_WORDING.match(str(text)) for text in (message, data)):
            return RevertError(b"")
    return RpcError(f"the Ethereum node refused {method}: {printable(message)}")


def _for_web3(method: str, params: tuple[object, ...], result: Any) -> Any:
    """A result that web3.py can parse. It would pass on a null for a number, or raise an error of its own.

    It also parses every field of a block or a receipt, which chains fill in differently, so only those that
    Voxseal reads are kept.
    """
    if method == "eth_getBlockByNumber":
        if not isinstance(result, dict):
            raise UnavailableError(f"the Ethereum node has no {params[0]} block yet")
        if result.get("baseFeePerGas") is None:
            raise UnavailableError("this chain has no EIP-1559 base fee; use one that does")
        return {field: _hex(result.get(field)) for field in ("number", "timestamp", "baseFeePerGas")}
    if method == "eth_getTransactionReceipt" and result is not None:
        receipt = result if isinstance(result, dict) else {}
        created = str(receipt.get("contractAddress"))
        fields = {
            field: _hex(receipt.get(field))
            for field in ("transactionHash", "blockNumber", "gasUsed", "status")
        }
        return fields | {"contractAddress": created if is_hex_address(created) else None}
    return _hex(result) if _RETURNS_HEX.fullmatch(method) else result


def _hex(value: object) -> str:
    if not (isinstance(value, str) and _HEX.fullmatch(value)):
        raise UnavailableError("the Ethereum node sent something else in place of a number or a hash")
    return value
