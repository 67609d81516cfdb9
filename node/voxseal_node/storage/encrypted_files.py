"""Encrypting under a passphrase: wallet keys, and the backups of wallets and keepers."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import BinaryIO

from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.protocol import sealing

_SALT_LENGTH = 16
_MAX_CHUNK_BYTES = 1 << 30


def write(file: BinaryIO, kind: str, passphrase: str, chunks: Iterable[bytes]) -> None:
    """A header line, a salt, then numbered chunks that end with an empty one, so that a cut shows."""
    if not passphrase:
        raise InputError("the passphrase is empty; choose one")
    salt = os.urandom(_SALT_LENGTH)
    key = _stretch(passphrase, salt)
    file.write(_header(kind) + salt)
    numbers = count()
    for source in (filter(None, chunks), [b""]):
        for chunk in source:
            sealed = sealing.encrypt(key, chunk, f"{kind} {next(numbers)}")
            file.write(len(sealed).to_bytes(4) + sealed)


def read(file: BinaryIO, kind: str, passphrase: str) -> Iterator[bytes]:
    if file.readline(100) != _header(kind) or len(salt := file.read(_SALT_LENGTH)) != _SALT_LENGTH:
        raise InputError(f"this is not a {kind} that this version of Voxseal can read")
    key = _stretch(passphrase, salt)
    for number in count():
        sealed = _read_up_to(file, min(int.from_bytes(file.read(4)), _MAX_CHUNK_BYTES))
        try:
            chunk = sealing.decrypt(key, sealed, f"{kind} {number}")
        except sealing.DecryptionError:
            if number == 0:
                raise NotAuthorisedError(f"the passphrase does not open this {kind}") from None
            raise InputError(f"this {kind} is damaged or cut short; use another copy") from None
        if not chunk:
            return
        yield chunk


def read_file(path: Path, kind: str, passphrase: str) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from read(file, kind, passphrase)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _read_up_to(file: BinaryIO, length: int) -> bytes:
    """In pieces, because `read` sets aside all that it is asked for, and a damaged length may ask for a gigabyte."""
    data = bytearray()
    while piece := file.read(min(length - len(data), 2**20)):
        data += piece
    return bytes(data)


def _header(kind: str) -> bytes:
    return f"voxseal {kind} 1\n".encode()


def _stretch(passphrase: str, salt: bytes) -> bytes:
    """Argon2id with RFC 9106's second recommended parameters. Keyboards compose accents differently."""
    kdf = Argon2id(salt=salt, length=32, iterations=3, lanes=4, memory_cost=64 * 1024)
    return kdf.derive(unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape"))
