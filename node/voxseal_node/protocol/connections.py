"""How a verifier names itself when it opens a connection to a keeper, so that strangers can hold none open."""

from typing import Self

from voxseal_errors import UnavailableError
from voxseal_node.protocol.signing import Domain, Key, SignatureError, Typed, recover_signer
from voxseal_node.protocol.wire import Address, Blob, Message, Time

_SECONDS = 600
"""Twice as far as two nodes' clocks may differ, and then some."""


class Connect(Typed):
    keeper: Address
    time: Time


class SignedConnect(Message):
    time: Time
    signature: Blob

    @classmethod
    def of(cls, keeper: Address, key: Key, domain: Domain, now: int) -> Self:
        return cls(time=now, signature=key.sign(Connect(keeper=keeper, time=now).digest(domain)))

    def signer(self, keeper: Address, domain: Domain, now: int) -> Address | None:
        if abs(self.time - now) > _SECONDS:
            raise UnavailableError("the verifier's clock is far from this keeper's; check the clocks")
        try:
            return recover_signer(Connect(keeper=keeper, time=self.time).digest(domain), self.signature)
        except SignatureError:
            return None
