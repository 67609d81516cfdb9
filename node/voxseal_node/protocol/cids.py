"""Content identifiers as Kubo gives them to raw blocks: version 1, SHA-256, base32."""

from base64 import b32encode
from hashlib import sha256

from voxseal_node.protocol.wire import Cid, Hash, from_hex, to_hex

_PREFIX = b"\x01\x55\x12\x20"  # Version 1, the raw codec, SHA-256, and a digest of 32 bytes.


def digest_of(block: bytes) -> Hash:
    return to_hex(sha256(block).digest())


def cid_for(digest: Hash) -> Cid:
    return "b" + b32encode(_PREFIX + from_hex(digest)).decode().lower().rstrip("=")


def cid_of(block: bytes) -> Cid:
    return cid_for(digest_of(block))
