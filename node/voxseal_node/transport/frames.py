"""A message on a WebSocket: the MessagePack of its name and its fields."""

from collections.abc import Iterable
from itertools import count
from typing import TypeVar

import msgpack
from pydantic import ValidationError

from voxseal_errors import InputError
from voxseal_node.protocol.wire import Message, as_input_error

Kind = TypeVar("Kind", bound=Message)

_MAX_ITEMS = 16
"""In any list or map. No message has more."""
_MAX_CONTAINERS = 64
"""Lists and maps in all. Millions fit in a frame, and would hold up every other conversation."""


def encode(message: Message) -> bytes:
    return bytes(msgpack.packb([type(message).__name__, message.model_dump()]))


def decode(frame: bytes, kinds: Iterable[type[Kind]]) -> Kind:
    containers = count(1)

    def counted(container: object) -> object:
        if next(containers) > _MAX_CONTAINERS:
            raise ValueError
        return container

    try:
        name, fields = msgpack.unpackb(
            frame,
            list_hook=counted,
            object_hook=counted,
            max_array_len=_MAX_ITEMS,
            max_map_len=_MAX_ITEMS,
            max_ext_len=0,
        )
        kind = next(kind for kind in kinds if kind.__name__ == name)
    except (ValueError, TypeError, StopIteration):
        raise InputError("this is not a message that is expected here") from None
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise as_input_error(error, "the message") from None
