"""How a probe's shares travel: each sealed to its keeper, under one commitment that the verifier signs."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from voxseal_errors import NotAuthorisedError
from voxseal_node.protocol import sealing
from voxseal_node.protocol.attempts import Probe
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.committee import Member
from voxseal_node.protocol.wire import Address, Hash


class Channel(NamedTuple):
    """A key sealed to one keeper. A verifier reuses it for a while, so that HPKE is not paid per check."""

    key: bytes
    sealed: bytes

    @classmethod
    def open(cls, member: Member, verifier: Address) -> Self:
        key = os.urandom(32)
        return cls(key, sealing.seal(member.keys, key, f"channel {verifier}"))


def seal(shares: Sequence[bytes], channels: Sequence[Channel], context: str) -> tuple[Hash, list[Probe]]:
    """The commitment, and what goes to each keeper."""
    sealed = [sealing.encrypt(c.key, share, context) for c, share in zip(channels, shares, strict=True)]
    digests = tuple(map(digest_of, sealed))
    return _commitment(digests), [
        Probe(channel=channel.sealed, share=share, digests=digests)
        for channel, share in zip(channels, sealed, strict=True)
    ]


def unseal(
    probe: Probe | None,
    commitment: Hash,
    verifier: Address,
    context: str,
    index: int,
    keys: sealing.KeeperKeys,
) -> bytes:
    """This keeper's share, if the commitment has it at this keeper's index."""
    if (
        probe
        and _commitment(probe.digests) == commitment
        and probe.digests[index : index + 1] == (digest_of(probe.share),)
    ):
        with suppress(sealing.DecryptionError):
            key = keys.channel_key(probe.channel, f"channel {verifier}")
            if share := sealing.decrypt(key, probe.share, context):
                return share
    raise NotAuthorisedError("this request was not made for this keeper")


def _commitment(digests: Iterable[Hash]) -> Hash:
    return digest_of("".join(digests).encode())
