"""The types that messages are made of. In JSON, binary values are 0x-prefixed hexadecimal, or base64 if large."""

import base64
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from voxseal_errors import InputError


@dataclass(frozen=True)
class Solidity:
    """A field's type in an EIP-712 struct."""

    name: str


def to_hex(data: bytes) -> str:
    return "0x" + data.hex()


def from_hex(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("0x"))


def split(joined: bytes) -> list[bytes]:
    """Keys or digests of 32 bytes each."""
    return [joined[start : start + 32] for start in range(0, len(joined), 32)]


def _read_blob(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, str) and value.startswith("0x"):
        return from_hex(value)
    raise ValueError("expected 0x-prefixed hexadecimal")


def _read_base64(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return base64.b64decode(value, validate=True)
    raise ValueError("expected base64")


Address = Annotated[str, StringConstraints(pattern="^0x[0-9a-fA-F]{40}$", to_lower=True), Solidity("address")]
Hash = Annotated[str, StringConstraints(pattern="^0x[0-9a-fA-F]{64}$", to_lower=True), Solidity("bytes32")]
Cid = Annotated[str, StringConstraints(pattern="^bafkrei[a-z2-7]{52}$"), Solidity("string")]
Uint8 = Annotated[int, Field(ge=0, lt=2**8), Solidity("uint8")]
Uint16 = Annotated[int, Field(ge=0, lt=2**16), Solidity("uint16")]
Uint32 = Annotated[int, Field(ge=0, lt=2**32), Solidity("uint32")]
Time = Annotated[int, Field(ge=0, lt=2**40, description="Seconds since 1970, UTC"), Solidity("uint40")]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Blob = Annotated[
    bytes,
    PlainValidator(_read_blob),
    PlainSerializer(to_hex, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": "^0x([0-9a-fA-F]{2})*$"}),
]
Base64 = Annotated[
    bytes,
    PlainValidator(_read_base64),
    PlainSerializer(lambda data: base64.b64encode(data).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]

Signature = Annotated[bytes, Field(min_length=65, max_length=65)]
"""By a plain key, in a message that never travels as JSON."""

MAX_FRAME_BYTES = 2 * 2**20
"""For one message between a verifier and a keeper."""

NO_CONTROLS = r"^[^\x00-\x1f\x7f-\x9f]+$"
"""Spelled as ranges, because not every reader of an OpenAPI document knows Unicode's classes."""

ZERO_ADDRESS = "0x" + "00" * 20
ZERO_HASH = "0x" + "00" * 32


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def describe(problems: list[ErrorDetails]) -> str:
    """Say what is wrong with a message without quoting its values, which may be audio or keys."""
    return "; ".join(
        ": ".join(filter(None, [".".join(str(part)[:40] for part in problem["loc"]), problem["msg"]]))
        for problem in problems[:3]
    )


def as_input_error(error: ValidationError, what: str) -> InputError:
    return InputError(f"{what} is not valid ({describe(error.errors())})")


def parse(kind: Any, value: object, what: str) -> Any:
    """Validate something that a user typed."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        raise as_input_error(error, what) from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
