"""Transferring a licensed copy over IPFS: encrypted blocks, under an index whose hash goes on chain.

That hash fixes the index, which fixes every block and its position. One block is in memory at a time. The sender
is not trusted with the recipient's disk: a copy is a flat folder of bounded size, and holds no pickle.
"""

import os
import re
import time
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator
from tqdm import tqdm

from voxseal_errors import InputError, NotAuthorisedError, UnavailableError
from voxseal_node.protocol import sealing
from voxseal_node.protocol.cids import cid_for, cid_of, digest_of
from voxseal_node.protocol.wire import Blob, Cid, Hash, Message, parse
from voxseal_node.storage import files
from voxseal_node.storage.blocks import BlockStore, KuboError

CHUNK_BYTES = 2**20 - 28
"""With its nonce and tag a block is 1 MiB, which every IPFS node exchanges."""
MAX_CHUNKS = 4096
MAX_FILES = 64
_SEARCH_SECONDS = 120


def _refuse_device(name: str) -> str:
    if re.match(r"(aux|con|nul|prn|com\d|lpt\d)\.", name):
        raise ValueError("on Windows this names a device, whatever its extension")
    return name


FileName = Annotated[
    str,
    Field(pattern=r"^[a-z0-9][a-z0-9_.-]{0,99}\.(json|safetensors|onnx)$"),
    AfterValidator(_refuse_device),
]


class Index(Message):
    version: Literal[1] = 1
    key: Blob
    """The blocks' key, sealed to the recipient."""
    files: dict[FileName, tuple[Cid, ...]] = Field(max_length=MAX_FILES)

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.chunks > MAX_CHUNKS:
            raise ValueError("a copy is at most 4 GiB")
        return self

    @property
    def chunks(self) -> int:
        return sum(map(len, self.files.values()))


def upload(folder: Path, recipient: bytes, context: str, store: BlockStore) -> Hash:
    """Encrypt a folder to the recipient's public keys and pin it. Returns the hash of its index."""
    paths = sorted(folder.iterdir())
    for path in paths:
        parse(FileName, path.name, f"the name {path.name!r} in a copy")
    if len(paths) > MAX_FILES or sum(-(-path.stat().st_size // CHUNK_BYTES) for path in paths) > MAX_CHUNKS:
        raise InputError(f"a copy is at most {MAX_FILES} files and 4 GiB")
    key = os.urandom(32)
    sealed = sealing.seal(recipient, key, context)
    pinned = {path.name: _pin(path, key, context, store) for path in paths}
    index = Index(key=sealed, files=pinned).model_dump_json().encode()
    store.pin(index)
    return digest_of(index)


def download(digest: Hash, keys: sealing.KeeperKeys, context: str, store: BlockStore, folder: Path) -> None:
    """Decrypt a copy into an empty folder."""
    try:
        index = Index.model_validate_json(get_block(store, cid_for(digest)))
    except ValidationError:
        raise unusable("its index is malformed, or names files that a copy cannot have") from None
    try:
        key = keys.unseal(index.key, context)
    except sealing.DecryptionError:
        raise unusable("it is not encrypted to this account") from None
    with tqdm(total=index.chunks, desc="Fetching", unit="MiB", delay=2, disable=None) as progress:
        for name, cids in index.files.items():
            with files.replacing(folder / name) as file:
                for cid in cids:
                    try:
                        chunk = sealing.decrypt(key, get_block(store, cid), context)
                    except sealing.DecryptionError:
                        raise unusable(f"a block of {name} does not decrypt") from None
                    if len(chunk) > CHUNK_BYTES:
                        raise unusable(f"a block of {name} is too large")
                    file.write(chunk)
                    progress.update()


def get_block(store: BlockStore, cid: Cid) -> bytes:
    """Checked against its CID. Kubo is given time to find whoever has it."""
    give_up = time.monotonic() + _SEARCH_SECONDS
    while True:
        try:
            block = store.get(cid)
            break
        except UnavailableError as error:
            if not isinstance(error, KuboError) or time.monotonic() > give_up:
                store.ping()
                raise UnavailableError(f"nobody has the block {cid}; ask the licensor to pin it") from None
            time.sleep(0.5)
    if cid_of(block) != cid:
        raise UnavailableError(f"the block {cid} does not match its hash; repair the block store")
    return block


def unusable(cause: str) -> NotAuthorisedError:
    return NotAuthorisedError(f"the copy cannot be used: {cause}; ask the licensor to deliver it again")


def _pin(path: Path, key: bytes, context: str, store: BlockStore) -> tuple[Cid, ...]:
    cids = []
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            block = sealing.encrypt(key, chunk, context)
            store.pin(block)
            cids.append(cid_of(block))
    return tuple(cids)
