"""A valid request before it is signed and sealed, so that its sender can lie in it and still sign."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from voxseal_node.protocol.signing import Typed
from voxseal_node.protocol.wire import Message, to_hex

Json = dict[str, Any]


class Draft(NamedTuple):
    content: Json
    finish: Callable[[Json], Json] = dict
    """Raises KeyError, TypeError or ValueError for content that cannot be signed."""
    bound: tuple[str, ...] = ()
    """The fields of the finished request that nobody may be able to change without a key."""

    def encoded(self) -> bytes:
        return json.dumps(self.finish(self.content)).encode()


def plain(message: Message) -> Json:
    return message.model_dump(mode="json")


def signed(message: Typed, sign: Callable[[Typed], bytes], field: str = "message", **rest: object) -> Draft:
    """The commonest form: one struct beside its signature."""

    def finish(content: Json) -> Json:
        return content | {"signature": to_hex(sign(type(message).model_validate(content[field])))}

    return Draft({field: plain(message), **rest}, finish, (field, "signature"))
