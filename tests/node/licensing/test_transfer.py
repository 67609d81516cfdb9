import json
import os
import random
import tracemalloc

import pytest

from voxseal_errors import InputError, NotAuthorisedError, UnavailableError
from voxseal_node.embedded.blocks import FolderBlocks
from voxseal_node.licensing import transfer
from voxseal_node.licensing.transfer import CHUNK_BYTES, MAX_CHUNKS, MAX_FILES
from voxseal_node.protocol import sealing
from voxseal_node.protocol.cids import cid_for, cid_of, digest_of

KEYS, CONTEXT = sealing.KeeperKeys(bytes(32)), "a copy"


@pytest.fixture
def store(tmp_path):
    return FolderBlocks(tmp_path / "blocks")


@pytest.fixture
def send(tmp_path, store):
    def send(contents):
        (tmp_path / "copy").mkdir()
        for name, content in contents.items():
            (tmp_path / "copy" / name).write_bytes(content)
        return transfer.upload(tmp_path / "copy", KEYS.public, CONTEXT, store)

    return send


@pytest.fixture
def receive(tmp_path, store):
    def receive(digest, keys=KEYS, context=CONTEXT):
        (out := tmp_path / "out").mkdir()
        transfer.download(digest, keys, context, store, out)
        return out

    return receive


def index_of(store, digest):
    return json.loads(store.get(cid_for(digest)))


def pinned(store, index):
    store.pin(block := json.dumps(index).encode())
    return digest_of(block)


def test_files_of_every_awkward_size_arrive_whole_in_blocks_that_show_none_of_them(send, receive, store):
    sizes = [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES]
    contents = {f"{size}.safetensors": random.Random(size).randbytes(size) for size in sizes}
    out = receive(send(contents))
    assert {path.name: path.read_bytes() for path in out.iterdir()} == contents
    blocks = [path.read_bytes() for path in store.folder.iterdir()]
    assert max(map(len, blocks)) == 2**20
    assert not any(contents[f"{CHUNK_BYTES}.safetensors"][:32] in block for block in blocks)


def test_memory_does_not_grow_with_the_copy(send, receive):
    contents = {"weights.safetensors": bytes(24 * 2**20)}
    tracemalloc.start()
    try:
        receive(send(contents))
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "other", [{"keys": sealing.KeeperKeys(bytes([1]) * 32)}, {"context": "another copy"}]
)
def test_only_its_recipient_opens_a_copy_and_only_as_what_it_is(send, receive, other):
    with pytest.raises(NotAuthorisedError, match="not encrypted to this account"):
        receive(send({"pack.json": b"{}"}), **other)


@pytest.mark.parametrize("damage", ["swapped", "missing"])
def test_a_block_that_the_store_swaps_or_loses_is_noticed(send, receive, store, damage):
    digest = send({"a.json": b"first", "b.json": b"other"})
    (first,), (second,) = index_of(store, digest)["files"].values()
    store.remove(first)
    if damage == "swapped":
        (store.folder / first).write_bytes(store.get(second))
    with pytest.raises(UnavailableError, match={"swapped": "its hash", "missing": "nobody has"}[damage]):
        receive(digest)


@pytest.mark.parametrize(
    "name",
    [
        "../pack.json",
        "/pack.json",
        "a/b.json",
        ".a.json",
        "a.pt",
        "a.json\n",
        "A.json",
        "nul.json",
        "com1.a.onnx",
    ],
)
def test_an_index_cannot_name_a_path_a_device_or_a_pickle(send, receive, store, tmp_path, name):
    index = index_of(store, send({"pack.json": b"{}"}))
    with pytest.raises(NotAuthorisedError, match="names files"):
        receive(pinned(store, index | {"files": {name: index["files"]["pack.json"]}}))
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.parametrize("files, chunks", [(1, MAX_CHUNKS + 1), (MAX_FILES + 1, 1)])
def test_an_index_cannot_fill_the_disk_by_repeating_one_block(send, receive, store, files, chunks):
    index = index_of(store, send({"pack.json": b"{}"}))
    repeated = {f"{number}.json": index["files"]["pack.json"] * chunks for number in range(files)}
    with pytest.raises(NotAuthorisedError, match="malformed"):
        receive(pinned(store, index | {"files": repeated}))


@pytest.mark.parametrize("own_key, size", [(True, CHUNK_BYTES + 1), (False, 1)])
def test_an_oversized_or_foreign_block_is_refused(send, receive, store, own_key, size):
    index = index_of(store, send({"pack.json": b"{}"}))
    key = KEYS.unseal(bytes.fromhex(index["key"][2:]), CONTEXT) if own_key else os.urandom(32)
    store.pin(block := sealing.encrypt(key, bytes(size), CONTEXT))
    with pytest.raises(NotAuthorisedError, match="is too large" if own_key else "does not decrypt"):
        receive(pinned(store, index | {"files": {"pack.json": [cid_of(block)]}}))


@pytest.mark.parametrize("names", [["a.json", "weights.pt"], [f"{n}.json" for n in range(MAX_FILES + 1)]])
def test_what_could_not_be_received_is_not_sent(send, store, names):
    with pytest.raises(InputError, match="a copy"):
        send(dict.fromkeys(names, b"{}"))
    assert not any(store.folder.iterdir())
