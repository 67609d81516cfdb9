"""Reads a checkpoint's weights as NumPy arrays, without torch and without running anything in the file.

`torch.save` writes a pickle that describes the tensors, and their storages as raw bytes: in a zip archive since
torch 1.6, and one after another before that. Python's unpickler never sees the file. `_unpickle` builds plain
containers from its opcodes, and it can neither import nor call what the file names.
"""

import io
import pickletools
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load

from voxseal_errors import InputError

StateDict = dict[str, NDArray[Any]]

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "torch HalfStorage": "<f2",
    "torch FloatStorage": "<f4",
    "torch DoubleStorage": "<f8",
    "torch LongStorage": "<i8",
}
_SCALARS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "NONE"}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_MALFORMED = (ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError)


class _Global(NamedTuple):
    """Something that the pickle would import, by name alone."""

    name: str


@dataclass(frozen=True)
class _Storage:
    key: str
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class _Tensor:
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self, storages: dict[str, bytes]) -> NDArray[Any]:
        """A read-only view of its storage."""
        values = np.frombuffer(storages[self.storage.key], self.storage.dtype)
        numbers = (self.offset, *self.shape, *self.strides)
        if not all(isinstance(number, int) and 0 <= number <= len(values) for number in numbers):
            raise ValueError("a tensor's layout is out of range")
        last = self.offset + sum(
            (size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)
        )
        if last >= len(values):
            raise ValueError("a tensor reaches beyond its storage")
        strides = [step * values.itemsize for step in self.strides]
        return np.ndarray(self.shape, values.dtype, values, self.offset * values.itemsize, strides)


def read_state_dict(path: Path) -> StateDict:
    """The weights in a .safetensors file, or in one from `torch.save`: alone, or under "model_state"."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the weights {path} ({error.strerror}); check the path") from None
    try:
        if path.suffix == ".safetensors":
            return load(content)
        saved, storages = _read_archive(content) if content.startswith(b"PK") else _read_legacy(content)
        state = {name: tensor.array(storages) for name, tensor in saved.get("model_state", saved).items()}
        # With a stride of zero or a shared storage, a few bytes could stand for more than memory holds.
        if sum(array.nbytes for array in state.values()) > len(content):
            raise ValueError("the tensors are larger than the file")
        return state
    except (SafetensorError, zipfile.BadZipFile, *_MALFORMED):
        raise InputError(
            f"{path} is damaged, or holds more than plain weights; get a new copy, or save its weights alone as"
            " float32 .safetensors"
        ) from None


def _read_archive(content: bytes) -> tuple[Any, dict[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
        if compressed or sum(entry.compress_size for entry in entries) > len(content):
            raise ValueError("torch neither compresses its entries nor overlaps them")
        files = {entry.filename.partition("/")[2]: archive.read(entry) for entry in entries}
    if files.get("byteorder", b"little") != b"little":
        raise ValueError("the numbers are big-endian")
    saved = _unpickle(io.BytesIO(files["data.pkl"]), {})
    return saved, {name.removeprefix("data/"): data for name, data in files.items()}


def _read_legacy(content: bytes) -> tuple[Any, dict[str, bytes]]:
    """Five pickles, the last of which lists the storages that follow, each after its number of elements."""
    file, declared = io.BytesIO(content), dict[str, _Storage]()
    magic, _version, system, saved, keys = (_unpickle(file, declared) for _ in range(5))
    if magic != _LEGACY_MAGIC or not system["little_endian"]:
        raise ValueError("torch did not write this, or its numbers are big-endian")
    storages = {}
    for key in map(_key, keys):
        size = int.from_bytes(file.read(8), "little") * declared[key].dtype.itemsize
        storages[key] = file.read(size)
    return saved, storages


def _unpickle(file: io.BytesIO, declared: dict[str, _Storage]) -> Any:
    """The next pickle's value, if it holds only containers, scalars and tensors. Its storages join `declared`."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(start: int) -> list[Any]:
        items, stack[start:] = stack[start:], []
        return items

    for opcode, argument, _ in pickletools.genops(file):
        match name := opcode.name:
            case "PROTO" | "STOP":
                pass
            case "MARK":
                marks.append(len(stack))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case _ if name in _SCALARS:
                stack.append(argument)
            case "NEWTRUE" | "NEWFALSE":
                stack.append(name == "NEWTRUE")
            case _ if name in _TUPLES:
                stack.append(tuple(take(len(stack) - _TUPLES[name])))
            case "TUPLE":
                stack.append(tuple(take(marks.pop())))
            case "EMPTY_LIST":
                stack.append([])
            case "APPEND" | "APPENDS":
                items = take(-1 if name == "APPEND" else marks.pop())
                stack[-1].extend(items)
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM" | "SETITEMS":
                items = take(-2 if name == "SETITEM" else marks.pop())
                stack[-1].update(zip(map(_key, items[::2]), items[1::2], strict=True))
            case "GLOBAL":
                stack.append(_Global(str(argument)))
            case "BINPERSID":
                _, kind, key, *_ = stack.pop()
                stack.append(
                    declared.setdefault(_key(key), _Storage(_key(key), np.dtype(_DTYPES[kind.name])))
                )
            case "REDUCE":
                stack.append(_rebuild(*take(-2)))
            case "BUILD":  # It gives a state dict its `_metadata`, which holds no weights.
                stack.pop()
            case _:
                raise ValueError(f"{name} has no place in a checkpoint")
    return stack.pop()


def _rebuild(function: object, arguments: Any) -> object:
    """What torch's own functions would return for the only two calls that a state dict needs."""
    match function, arguments:
        case _Global("collections OrderedDict"), ():
            return {}
        case _Global("torch._utils _rebuild_tensor_v2"), (_Storage(), int(), tuple(), tuple(), *_):
            return _Tensor(*arguments[:4])
    raise ValueError("the pickle calls something else")


def _key(value: object) -> str:
    """No container may be a key, since one that nests itself could take for ever to hash or to print."""
    if not isinstance(value, str | int):
        raise TypeError("a key is a container")
    return str(value)
