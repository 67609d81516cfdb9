"""Finding a holder's or a guardian's enrollments in the chain's events, without reading a final block twice."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from voxseal_errors import InputError
from voxseal_node.chain.ledger import Anchoring, AnchoringPage, Ledger
from voxseal_node.network import Network
from voxseal_node.protocol.wire import Address, Count, Hash
from voxseal_node.storage import files


class _Scan(BaseModel):
    version: Literal[1] = 1
    next_block: Count
    found: list[Anchoring] = []


class VoiceIndex:
    """Each scan is cached in a file in `folder`. One that cannot be read or written costs only time."""

    def __init__(self, folder: Path, network: Network, ledger: Ledger) -> None:
        self._folder = folder / f"{network.chain_id}-{network.contracts.identities}"
        self._first_block = network.first_block
        self._ledger = ledger
        self._scans: dict[str, _Scan] = {}

    def add_new_key(self, holder: Address) -> None:
        """A key that was just made is in no block so far."""
        self._save(f"holder-{holder}", _Scan(next_block=self._ledger.finalized_block().number))

    def held_by(self, holder: Address) -> list[Anchoring]:
        """In the chain's order."""
        return self._scan(f"holder-{holder}", lambda *blocks: self._ledger.anchorings(holder, *blocks))

    def guarded_by(self, guardian: Address) -> list[Hash]:
        """Every enrollment that has ever named this guardian."""
        found = self._scan(f"guardian-{guardian}", lambda *blocks: self._ledger.wards(guardian, *blocks))
        return [one.enrollment for one in found]

    def _scan(self, name: str, read: Callable[[int, int], Iterator[AnchoringPage]]) -> list[Anchoring]:
        """Blocks that are not final are read each time, since a reorg may replace them."""
        scan = self._load(name)
        final, found = self._ledger.finalized_block().number, list(scan.found)
        for last, page in read(scan.next_block, self._ledger.latest_block().number):
            found += page
            if (end := min(last, final)) >= scan.next_block:
                self._save(name, _Scan(next_block=end + 1, found=[one for one in found if one.block <= end]))
        return found

    def _load(self, name: str) -> _Scan:
        if name not in self._scans:
            with suppress(InputError):
                return files.read_message(self._folder / name, _Scan, "the cache")
        return self._scans.get(name) or _Scan(next_block=self._first_block)

    def _save(self, name: str, scan: _Scan) -> None:
        self._scans[name] = scan
        with suppress(InputError, OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.write_message(self._folder / name, scan)
