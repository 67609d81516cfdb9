"""The embedded chain's JSON-RPC endpoint. It has the methods that Voxseal calls, and answers for the head."""

import threading
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from eth._utils.address import generate_contract_address
from eth.exceptions import PyEVMError
from eth_utils.exceptions import ValidationError
from fastapi import FastAPI
from pydantic import BaseModel
from rlp.exceptions import RLPException

from node.embedded.chain import CHAIN_ID, EmbeddedChain
from node.protocol.wire import NOBODY, from_hex, to_hex


class RpcRequest(BaseModel):
    id: int | str | None = None
    method: str
    params: list[Any] = []


class _RevertedError(Exception):
    pass


class EmbeddedRpc:
    def __init__(self, chain: EmbeddedChain) -> None:
        self._chain = chain
        self._lock = threading.Lock()
        # Five keepers and a verifier ask the same thing within a moment, and py-evm is slow.
        self._run_cached = lru_cache(maxsize=256)(self._run)
        self._methods: dict[str, Any] = {
            "eth_chainId": lambda: hex(CHAIN_ID),
            "eth_blockNumber": lambda: hex(chain.head.block_number),
            "eth_maxPriorityFeePerGas": lambda: hex(1),
            "eth_getBalance": lambda who, _: hex(chain.state.get_balance(from_hex(who))),
            "eth_getTransactionCount": lambda who, _: hex(chain.state.get_nonce(from_hex(who))),
            "eth_getCode": lambda who, _: to_hex(chain.state.get_code(from_hex(who))),
            "eth_call": lambda call, _=None: to_hex(self._call(call)[0]),
            "eth_estimateGas": lambda call, _=None: hex(self._call(call)[1]),
            "eth_sendRawTransaction": lambda raw: to_hex(chain.mine(from_hex(raw))),
            "eth_getBlockByNumber": self._head,
            "eth_getTransactionReceipt": self._receipt,
            "eth_getLogs": self._logs,
        }
        self.app = FastAPI(openapi_url=None)
        self.app.post("/rpc")(self.answer)

    def answer(self, request: RpcRequest) -> dict[str, Any]:
        reply: dict[str, Any] = {"jsonrpc": "2.0", "id": request.id}
        if request.method not in self._methods:
            return reply | {"error": {"code": -32601, "message": "the embedded chain has no such method"}}
        try:
            with self._lock:
                return reply | {"result": self._methods[request.method](*request.params)}
        except _RevertedError as revert:
            return reply | {
                "error": {"code": 3, "message": "execution reverted", "data": to_hex(revert.args[0])}
            }
        except (ValidationError, PyEVMError, RLPException) as error:
            return reply | {"error": {"code": -32000, "message": str(error)}}
        except (TypeError, ValueError, KeyError, AttributeError):
            return reply | {"error": {"code": -32602, "message": "invalid parameters"}}

    def _call(self, call: dict[str, str]) -> tuple[bytes, int]:
        moment = self._chain.head.block_number, self._chain.time
        fields = call.get("from", NOBODY), call.get("to") or "", call.get("data", "")
        return self._run_cached(*fields, int(call.get("value", "0x0"), 16), moment)

    def _run(self, sender: str, to: str, data: str, value: int, _moment: object) -> tuple[bytes, int]:
        computation, gas = self._chain.call(from_hex(sender), from_hex(to), from_hex(data), value)
        if computation.is_error:
            raise _RevertedError(computation.output)
        return computation.output, gas

    def _head(self, tag: str, _full: bool) -> dict[str, str]:
        if tag not in ("latest", "safe", "finalized"):
            raise ValueError(tag)
        head = self._chain.head
        fields = {
            "number": head.block_number,
            "timestamp": self._chain.time,
            "gasUsed": head.gas_used,
            "baseFeePerGas": head.base_fee_per_gas,
        }
        return {name: hex(value or 0) for name, value in fields.items()} | {"hash": to_hex(head.hash)}

    def _receipt(self, wanted: str) -> dict[str, str | None] | None:
        if not (mined := self._chain.mined(from_hex(wanted))):
            return None
        number, transaction, receipt = mined
        created = generate_contract_address(transaction.sender, transaction.nonce)
        return {
            "transactionHash": wanted,
            "blockNumber": hex(number),
            "gasUsed": hex(receipt.gas_used),
            "status": hex(receipt.state_root == b"\x01"),  # EIP-658 put the status in this field.
            "contractAddress": None if transaction.to else to_hex(created),
        }

    def _logs(self, query: dict[str, Any]) -> list[dict[str, Any]]:
        found = []
        for log in self._chain.logs(int(query["fromBlock"], 16), int(query["toBlock"], 16)):
            topics = [to_hex(topic.to_bytes(32)) for topic in log.topics]
            # Each place in the filter is null, one topic or a list of them.
            pairs = zip_longest(topics, query.get("topics", []))
            if to_hex(log.address) == query["address"].lower() and all(
                not wanted or (topic and topic in wanted) for topic, wanted in pairs
            ):
                found.append({"address": query["address"], "topics": topics, "data": to_hex(log.data)})
        return found
