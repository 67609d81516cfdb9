"""Whatever can sign for an account: a key from the wallet, or something outside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from voxseal_node.protocol.signing import Domain, Key, Typed, canonical
from voxseal_node.protocol.wire import Address, from_hex


@dataclass(frozen=True)
class Signer:
    """An outside account, such as a hardware wallet or an ERC-1271 contract.

    `sign_typed_data` takes what `eth_signTypedData_v4` does, and returns the signature as bytes or hex.
    """

    address: str
    sign_typed_data: Callable[[dict[str, Any]], bytes | str]


class Account(NamedTuple):
    address: Address
    sign: Callable[[Typed], bytes]

    @classmethod
    def of(cls, source: Key | Signer, domain: Domain) -> "Account":
        def sign(message: Typed) -> bytes:
            if isinstance(source, Key):
                return source.sign(message.digest(domain))
            signature = source.sign_typed_data(message.typed_data(domain))
            given = from_hex(signature) if isinstance(signature, str) else bytes(signature)
            return canonical(message.digest(domain), given, source.address.lower())

        return cls(source.address.lower(), sign)
