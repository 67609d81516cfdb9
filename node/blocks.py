"""Where fragments and manifests are kept: IPFS, through Kubo's RPC."""

import json
from typing import Any, Protocol

from biometrics.errors import UnavailableError
from node.protocol.cids import cid_of
from node.protocol.wire import Cid
from node.remote import Remote, printable


class BlockStore(Protocol):
    def pin(self, block: bytes) -> None:
        """Keep a raw block until it is removed."""

    def get(self, cid: Cid) -> bytes: ...

    def remove(self, cid: Cid) -> None:
        """Removing a block that is not there is no error."""

    def ping(self) -> None: ...


class KuboError(UnavailableError):
    """Kubo answered with an error."""


class Kubo:
    def __init__(self, url: str) -> None:
        self._remote = Remote(f"{url.rstrip('/')}/api/v0/", "Kubo", timeout=5)

    def pin(self, block: bytes) -> None:
        reply = self._call("block/put?cid-codec=raw&mhtype=sha2-256&pin=true", files={"data": block})
        if json.loads(reply)["Key"] != cid_of(block):
            raise UnavailableError("Kubo stored a block under an unexpected CID")

    def get(self, cid: Cid) -> bytes:
        # Without `offline` or `timeout`, Kubo looks for a missing block for ever.
        try:
            return self._call(f"block/get?arg={cid}&offline=true")
        except KuboError:
            # The second keeper that pins it can supply it. Pinning it again repairs this node.
            block = self._call(f"block/get?arg={cid}&timeout=2s")
            self.pin(block)
            return block

    def remove(self, cid: Cid) -> None:
        try:
            self._call(f"pin/rm?arg={cid}&offline=true")
        except KuboError as error:
            if "not pinned" not in str(error):
                raise
        # Unpinned blocks would be served until the next garbage collection.
        self._call(f"block/rm?arg={cid}&force=true")

    def ping(self) -> None:
        self._call("version")

    def _call(self, command: str, **request: Any) -> bytes:
        status, body = self._remote.send("POST", command, **request)
        if status != 200:
            raise KuboError(
                f"Kubo refused {command.partition('?')[0]}: {printable(body.decode(errors='replace'))}"
            )
        return body
