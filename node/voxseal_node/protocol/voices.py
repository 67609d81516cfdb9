"""Which enrollments are one voice.

The chain has a row for each enrollment, and a renewal makes a new one with the same key. A key that a wallet made
has one voice. An outside signer may have several, so each nonce carries a tag that says which. The nonce is in the
transaction that anchors the enrollment, where a second device and a guardian can read it.
"""

import os
import re

from voxseal_node.protocol.enrollment import enrollment_id
from voxseal_node.protocol.wire import Address, Hash, from_hex, to_hex

Tag = str
"""Twelve bytes, as hexadecimal."""

_MARK, _TAG_BYTES = b"vox1", 12
WHOLE_KEY: Tag = to_hex(bytes(_TAG_BYTES))
"""The tag of a key that has only one voice."""


def new_tag() -> Tag:
    return to_hex(os.urandom(_TAG_BYTES))


def tag_after(untagged: Hash) -> Tag:
    """The tag that continues an outside signer's voice from an enrollment which has none."""
    return to_hex(from_hex(untagged)[:_TAG_BYTES])


def new_nonce(tag: Tag) -> Hash:
    """Its mark also promises that the enrollment is anchored only after its holder has confirmed it."""
    return to_hex(_MARK + from_hex(tag) + os.urandom(16))


def tag_of(nonce: Hash) -> Tag | None:
    raw = from_hex(nonce)
    return to_hex(raw[len(_MARK) :][:_TAG_BYTES]) if raw.startswith(_MARK) else None


def tag_in(calldata: bytes, holder: Address, enrollment: Hash) -> Tag | None:
    """Looked for at every offset, because a relayer may wrap the call in one of its own."""
    nonces = (to_hex(calldata[found.start() :][:32].ljust(32)) for found in re.finditer(_MARK, calldata))
    return next((tag_of(nonce) for nonce in nonces if enrollment_id(holder, nonce) == enrollment), None)
