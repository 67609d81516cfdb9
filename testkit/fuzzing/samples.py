"""Something valid for a parser to read, in parts that can be changed one at a time."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    parts: dict[str, bytes]
    read: Callable[[str, bytes], object]
    """Takes a part's name, and what stands in its place."""
    weights: list[int] | None = None
    """How often each part is chosen, if not equally."""


def on_disk(folder: Path, parts: dict[str, bytes], read: Callable[[Path], object], index: str = "") -> Sample:
    """Each part is a file in the folder. `read` is given the path of the changed one.

    The part `index` is given a changed part's hash, as anyone could do, so that the hash is not its only check.
    """

    def replaced(name: str, data: bytes) -> object:
        hashed = {index: parts[index].replace(_hash(parts[name]), _hash(data))} if index else {}
        for other, content in (parts | hashed | {name: data}).items():
            if written.get(other) is not content:
                overwrite(folder / other, content)
                written[other] = content
        return read(folder / name)

    written: dict[str, bytes] = {}
    return Sample(parts, replaced)


def overwrite(path: Path, data: bytes) -> None:
    path.unlink(missing_ok=True)  # Truncating would make ext4 flush it.
    path.write_bytes(data)


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
