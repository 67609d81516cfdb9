"""Destroying fragments that were erased, have expired, or were never anchored. It acts only on final blocks."""

import threading
from dataclasses import dataclass, field

from voxseal_errors import UnavailableError
from voxseal_node.chain.ledger import Ledger
from voxseal_node.keeper.store import KeeperStore
from voxseal_node.keeper.store.fragments import FragmentRecord
from voxseal_node.keeper.store.vault import Vault
from voxseal_node.protocol.wire import ZERO_ADDRESS
from voxseal_node.storage.blocks import BlockStore

_BATCH = 500


@dataclass
class Sweeper:
    ledger: Ledger
    first_block: int
    store: KeeperStore
    vault: Vault
    blocks: BlockStore
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def sweep(self) -> None:
        with self._lock:
            final = self.ledger.finalized_block()
            self._follow_erasures(final.number)
            while due := self._due(final.time):
                to_destroy = [fragment for fragment in due if not self._keep_if_anchored(fragment)]
                self.vault.destroy([fragment.enrollment for fragment in to_destroy])
                for fragment in to_destroy:
                    self._unpin(fragment)

    def reconcile_vault(self) -> None:
        """Destroy keys that came back because the vault's file is older than the database."""
        with self.store.tables() as tables:
            destroyed = tables.fragments.destroyed()
        self.vault.destroy(destroyed)

    def _follow_erasures(self, final_block: int) -> None:
        """The cursor is in the database, so a restored backup reads again every erase made since."""
        with self.store.tables() as tables:
            first = max(tables.fragments.erasure_cursor(), self.first_block)
        for last, erased in self.ledger.erasures(first, final_block):
            self.vault.destroy(erased)
            with self.store.transaction() as tables:
                tables.fragments.set_erased(erased, due=0)
                tables.fragments.advance_erasure_cursor(last + 1)

    def _due(self, final_time: int) -> list[FragmentRecord]:
        with self.store.tables() as tables:
            return tables.fragments.due_before(final_time, _BATCH)

    def _keep_if_anchored(self, fragment: FragmentRecord) -> bool:
        """Keep a pending fragment whose manifest was anchored. Past a final deadline, that cannot change."""
        if fragment.state != "pending":
            return False
        access = self.ledger.access(fragment.enrollment, ZERO_ADDRESS)
        if access.manifest != fragment.manifest and access.time > fragment.due:
            return False
        on_chain = self.ledger.enrollment(fragment.enrollment)
        if on_chain.manifest != fragment.manifest:
            # Providers spread calls over many nodes. One that lags would make a live enrollment look absent.
            raise UnavailableError("the Ethereum node is behind its own final block")
        with self.store.tables() as tables:
            tables.fragments.set_anchored(fragment.enrollment, on_chain.expiry)
        return True

    def _unpin(self, fragment: FragmentRecord) -> None:
        for cid in fragment.pins:
            self.blocks.remove(cid)
        with self.store.tables() as tables:
            tables.fragments.set_destroyed(fragment.enrollment)
