"""Content identifiers as Kubo gives them to raw blocks: version 1, SHA-256, base32."""

from functools import lru_cache
from hashlib import sha256

from voxseal_node.protocol.wire import Cid, Hash, from_hex, to_hex

_SHA256_MULTIHASH = b"\x12\x20"


def digest_of(block: bytes) -> Hash:
    return to_hex(sha256(block).digest())


@lru_cache(maxsize=1024)
def cid_for(digest: Hash) -> Cid:
    from cid import CIDv1  # Slow to import, and a wallet needs it only to enroll.

    return bytes(CIDv1("raw", _SHA256_MULTIHASH + from_hex(digest)).encode("base32")).decode()


def cid_of(block: bytes) -> Cid:
    return cid_for(digest_of(block))
