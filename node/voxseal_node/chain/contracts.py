"""The compiled contracts that ship in this package: their calls, results, events and errors."""

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from eth_abi import abi as codec
from eth_abi.exceptions import DecodingError
from eth_utils.abi import get_abi_input_types, get_abi_output_types
from pydantic import BaseModel

from voxseal_errors import InputError, NotAuthorisedError, UnavailableError, VoxsealError
from voxseal_node.chain.rpc import RevertError, Rpc, RpcError
from voxseal_node.protocol.consent import REFUSALS, WAIVERS_REFUSED, Status
from voxseal_node.protocol.signing import keccak, word
from voxseal_node.protocol.wire import Address, Hash, from_hex, to_hex

_LOG_PAGE_BLOCKS = 1000

_ADVICE: dict[str, tuple[type[VoxsealError], str]] = {
    "AlreadyDelivered": (InputError, "this account has its copy already; renew the licence instead"),
    "AlreadyOrdered": (InputError, "this account has an order already; wait for delivery, or take a refund"),
    "AlreadyRenewed": (
        InputError,
        "this licence is already renewed one term ahead; renew again in that term",
    ),
    "CommitteeNotOpen": (
        NotAuthorisedError,
        "these keepers take no new enrollments; get the current network file",
    ),
    "DeadlinePassed": (NotAuthorisedError, "the signed message is past its deadline; sign a new one"),
    "DeliveryNotOverdue": (
        NotAuthorisedError,
        "the licensor has three days to deliver; ask again after that",
    ),
    "EnrollmentErased": (NotAuthorisedError, REFUSALS[Status.ERASED]),
    "GuardianNoticeRunning": (NotAuthorisedError, "a guardian can be replaced only once in seven days"),
    "InvalidExpiry": (InputError, "the expiry must lie ahead, within five years and the enrollment's life"),
    "InvalidNonce": (NotAuthorisedError, "the signed message was already used or overtaken; sign a new one"),
    "InvalidSignature": (NotAuthorisedError, "the message was not signed by the account that it names"),
    "InvalidTerms": (InputError, "a consent needs a scope, and allows from 1 to 300 attempts an hour"),
    "NotHolderOrGuardian": (NotAuthorisedError, "only the holder or their guardian can revoke or erase"),
    "NothingDelivered": (InputError, "nothing has been delivered to this account; buy a licence first"),
    "NothingOrdered": (InputError, "this account has no order waiting"),
    "NotInvited": (NotAuthorisedError, "the licensor does not sell to this account; ask them to grant it"),
    "NotTheLicensor": (NotAuthorisedError, "only this model's licensor can do this"),
    "OfferChanged": (NotAuthorisedError, "the offer has just changed, and nothing was paid; read it again"),
    "OwnableUnauthorizedAccount": (NotAuthorisedError, "only the network's administrator can do this"),
    "UnknownEnrollment": (NotAuthorisedError, REFUSALS[Status.NOT_ENROLLED]),
    "UnknownModel": (
        InputError,
        "this model is not published here; `voxseal model list` shows those that are",
    ),
    "UnknownThreshold": (InputError, "the model has no threshold that strict; choose a lower strictness"),
    "WaiversNotAllowed": (NotAuthorisedError, WAIVERS_REFUSED),
    "WeakeningNeedsApproval": (
        NotAuthorisedError,
        "weakening a consent needs a voice check under the present one (--voice), or the service's approval",
    ),
}


class Call(NamedTuple):
    to: Address | None
    """None deploys a contract."""
    data: bytes
    value: int = 0
    """In wei."""


class _Member(NamedTuple):
    signature: bytes
    inputs: list[str]
    outputs: list[str]
    """A function's results, or an event's unindexed values."""


class Event(NamedTuple):
    name: str
    indexed: list[Hash]
    data: bytes


@cache
def _compiled() -> Any:
    return json.loads(files("voxseal_node.chain").joinpath("compiled.json").read_bytes())


@cache
def _members(contract: str, kind: str) -> dict[str, _Member]:
    members = {}
    for abi in _compiled()[contract]["abi"]:
        if abi["type"] == kind:
            name, inputs = abi.get("name", ""), get_abi_input_types(abi)
            outputs = get_abi_output_types(abi) if kind == "function" else []
            if kind == "event":
                outputs = [t for t, field in zip(inputs, abi["inputs"], strict=True) if not field["indexed"]]
            members[name] = _Member(keccak(f"{name}({','.join(inputs)})".encode()), inputs, outputs)
    return members


def deployment(contract: str, *arguments: object) -> Call:
    constructor = _members(contract, "constructor").get("")
    encoded = codec.encode(constructor.inputs if constructor else [], _to_abi(arguments))
    return Call(None, from_hex(_compiled()[contract]["bytecode"]) + encoded)


def explain(revert: RevertError) -> VoxsealError:
    for contract in _compiled():
        for name, error in _members(contract, "error").items():
            if error.signature[:4] == revert.data[:4]:
                kind, advice = _ADVICE.get(name, (NotAuthorisedError, f"the contract refused: {name}"))
                return kind(advice)
    return NotAuthorisedError("the contract refused the call")


class Contract:
    def __init__(self, rpc: Rpc, name: str, address: Address) -> None:
        self._rpc = rpc
        self.name = name
        self.address = address

    def call(self, function: str, *arguments: object) -> Call:
        member = _members(self.name, "function")[function]
        return Call(self.address, member.signature[:4] + codec.encode(member.inputs, _to_abi(arguments)))

    def read(self, function: str, *arguments: object) -> Any:
        """A view function's result at the chain's head, as a tuple if it has several."""
        request = {"to": self.address, "data": _encode_read(self, function, arguments)}
        try:
            return _decode_result(self.name, function, self._rpc("eth_call", request, "latest"))
        except RevertError as revert:
            raise explain(revert) from None
        except DecodingError:
            raise UnavailableError(
                f"no {self.name} contract at {self.address}; check the network file"
            ) from None

    def values_in(self, event: Event) -> Any:
        return _from_abi(codec.decode(_members(self.name, "event")[event.name].outputs, event.data))

    def data_of(self, event: str, block: int, *indexed: str) -> Any:
        """The unindexed values of the last such event in a block."""
        signature = to_hex(_members(self.name, "event")[event].signature)
        topics = [signature, *(to_hex(from_hex(value).rjust(32, b"\0")) for value in indexed)]
        span = {"fromBlock": hex(block), "toBlock": hex(block)}
        logs = self._rpc("eth_getLogs", {"address": self.address, "topics": [[signature]], **span})
        for log in reversed(logs):
            if log["topics"] == topics:
                return codec.decode(_members(self.name, "event")[event].outputs, from_hex(log["data"]))
        raise UnavailableError(
            f"the Ethereum node lacks the events of block {block}; use one that keeps them"
        )

    def events(
        self, names: list[str], first: int, last: int, *, second: Address | None = None
    ) -> Iterator[tuple[int, list[Event]]]:
        """Page by page: the last block read, and the events, in order.

        `second` picks the events whose second indexed value it is. They are few, so it starts with one page.
        """
        topics = {to_hex(_members(self.name, "event")[name].signature): name for name in names}
        narrowing = [None, to_hex(word("address", second))] if second else []
        span = last - first + 1 if second else _LOG_PAGE_BLOCKS
        while first <= last:
            end = min(first + span - 1, last)
            query = {
                "address": self.address,
                "topics": [list(topics), *narrowing],
                "fromBlock": hex(first),
                "toBlock": hex(end),
            }
            try:
                logs = self._rpc("eth_getLogs", query)
            except RpcError:
                # Providers cap a query's blocks or results, each with its own limit and its own error.
                if end == first:
                    raise
                span = (end - first + 1) // 2
                continue
            yield (
                end,
                [Event(topics[log["topics"][0]], log["topics"][1:], from_hex(log["data"])) for log in logs],
            )
            first = end + 1


# Both rounds of a check ask the same question, and within a block get the same bytes. Only the coding is cached.
@lru_cache(maxsize=256)
def _encode_read(contract: Contract, function: str, arguments: tuple[object, ...]) -> str:
    return to_hex(contract.call(function, *arguments).data)


@lru_cache(maxsize=256)
def _decode_result(contract: str, function: str, result: str) -> Any:
    values = codec.decode(_members(contract, "function")[function].outputs, from_hex(result))
    return _from_abi(values[0] if len(values) == 1 else values)


def address_in(topic: Hash) -> Address:
    return "0x" + topic[-40:]


def _to_abi(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return _to_abi(tuple(value.__dict__.values()))
    if isinstance(value, tuple | list):
        return tuple(map(_to_abi, value))
    return from_hex(value) if isinstance(value, str) else value


def _from_abi(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_from_abi, value))
    if isinstance(value, bytes):
        return to_hex(value)
    return value.lower() if isinstance(value, str) else value
