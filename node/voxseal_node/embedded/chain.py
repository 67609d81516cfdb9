"""A real EVM in this process: py-evm over SQLite, mining one block for each transaction.

Every block is final at once, and is committed in one database transaction, so a kill loses none or all of it.
Blocks are dated by the machine's clock even when that goes back, so putting a wrong clock right undoes whatever
expired under it. What cannot be undone waits for `final_time`.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from eth.abc import BlockAPI, BlockHeaderAPI, ComputationAPI, ReceiptAPI, SignedTransactionAPI
from eth.chains.base import MiningChain
from eth.consensus.noproof import NoProofConsensus
from eth.db.atomic import AtomicDB
from eth.db.backends.base import BaseDB
from eth.exceptions import CanonicalHeadNotFound, TransactionNotFound
from eth.vm.forks.cancun import CancunVM
from eth.vm.spoof import SpoofTransaction
from eth_typing import Address, BlockNumber, Hash32
from eth_utils.exceptions import ValidationError

from voxseal_node.clock import Clock
from voxseal_node.embedded.final_time import FinalTime, Stopwatch
from voxseal_node.embedded.log_index import LogIndex, Position
from voxseal_node.logs import log

CHAIN_ID = 1337
_GAS_LIMIT = 30_000_000
_FUNDS = 10**27
_MAX_QUEUED = 256
_INDEXED_AT_A_TIME = 5000


class _SqliteStore(BaseDB):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __getitem__(self, key: bytes) -> bytes:
        for (value,) in self._connection.execute("SELECT value FROM chain WHERE key = ?", (key,)):
            return cast(bytes, value)
        raise KeyError(key)

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._connection.execute("INSERT OR REPLACE INTO chain VALUES (?, ?)", (key, value))

    def __delitem__(self, key: bytes) -> None:
        self._connection.execute("DELETE FROM chain WHERE key = ?", (key,))


class _Vm(CancunVM):
    consensus_class = NoProofConsensus

    @classmethod
    def validate_header(cls, header: BlockHeaderAPI, parent_header: BlockHeaderAPI) -> None:
        """A block need not be later than its parent."""
        super().validate_header(header, parent_header.copy(timestamp=header.timestamp - 1))


class _Chain(MiningChain):
    chain_id = CHAIN_ID
    vm_configuration = ((BlockNumber(0), _Vm),)


class EmbeddedChain:
    """Not safe for threads: the JSON-RPC server holds a lock around it."""

    def __init__(
        self, path: Path, clock: Clock, funded: Iterable[bytes] = (), stopwatch: Clock | None = None
    ) -> None:
        self._clock = clock
        self._queued: dict[tuple[Address, int], SignedTransactionAPI] = {}
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA user_version=1;"
            "CREATE TABLE IF NOT EXISTS chain (key BLOB PRIMARY KEY, value BLOB NOT NULL)"
        )
        store = AtomicDB(_SqliteStore(self._connection))
        try:
            self._chain = _Chain(store)
        except CanonicalHeadNotFound:
            genesis: Any = {"difficulty": 0, "gas_limit": _GAS_LIMIT, "timestamp": clock(), "nonce": bytes(8)}
            state: Any = {who: {"balance": _FUNDS, "nonce": 0, "code": b"", "storage": {}} for who in funded}
            with self._connection:
                _Chain.from_genesis(store, genesis, state)
            self._chain = _Chain(store)
        self.head = self._chain.get_canonical_head()
        with self._connection:
            self._final_time = FinalTime(self._connection, stopwatch or Stopwatch(), self.head.timestamp)
            self.logs = LogIndex(self._connection)
        self._index_earlier_blocks()

    @property
    def time(self) -> int:
        """No block is mined while idle, so calls run as if one had been mined this second."""
        return self._clock()

    @property
    def final_time(self) -> int:
        return self._final_time.at(self.time)

    @property
    def state(self) -> Any:
        return self._chain.get_vm(self.head).state

    def call(self, sender: bytes, to: bytes, data: bytes, value: int) -> tuple[ComputationAPI, int]:
        """Run a message for free, without keeping its effects. Also returns the gas that it used."""
        vm = self._chain.get_vm(self._next_header().copy(base_fee_per_gas=0))
        nonce = vm.state.get_nonce(Address(sender))
        unsigned = vm.create_unsigned_transaction(
            nonce=nonce, gas_price=0, gas=_GAS_LIMIT, to=Address(to), value=value, data=data
        )
        computation = vm.state.apply_transaction(cast(Any, SpoofTransaction(unsigned, from_=sender)))
        return computation, _GAS_LIMIT - computation.get_gas_remaining()

    def mine(self, raw: bytes) -> bytes:
        """As on any node, a transaction with a future nonce is queued until its sender's earlier ones arrive."""
        transaction = self._chain.get_vm(self.head).get_transaction_builder().decode(raw)
        transaction.check_signature_validity()
        sender, nonce = transaction.sender, transaction.nonce
        if nonce > self.state.get_nonce(sender) and len(self._queued) < _MAX_QUEUED:
            self._queued[sender, nonce] = transaction
            return transaction.hash
        self._mine(transaction)
        # One that has become invalid is dropped, and its sender rebroadcasts it.
        with suppress(ValidationError):
            while later := self._queued.pop((sender, nonce := nonce + 1), None):
                self._mine(later)
        return transaction.hash

    def block_of(self, transaction: bytes) -> BlockAPI | None:
        try:
            number, _ = self._chain.get_canonical_transaction_index(Hash32(transaction))
        except TransactionNotFound:
            return None
        return self.block(number)

    def block(self, number: int) -> BlockAPI | None:
        """None unless it has a transaction, which all have but the genesis block."""
        if not 0 < number <= self.head.block_number:
            return None
        return self._chain.get_canonical_block_by_number(BlockNumber(number))

    def receipt(self, block: BlockAPI) -> ReceiptAPI:
        """Of the block's one transaction."""
        return block.get_receipts(self._chain.chaindb)[0]

    def close(self) -> None:
        self._connection.close()

    def _mine(self, transaction: SignedTransactionAPI) -> None:
        self._chain.header = self._next_header()
        with self._connection:
            mined, (receipt,), _ = self._chain.mine_all([transaction], nonce=bytes(8))
            self.logs.add(position_of(mined.imported_block), receipt.logs)
            self._final_time.record(self.time)
        self.head = self._chain.get_canonical_head()

    def _index_earlier_blocks(self) -> None:
        """Those mined before the chain had an index. It commits as it goes, so a restart carries on."""
        chaindb, receipts = self._chain.chaindb, _Vm.get_receipt_builder()
        missing = range(self.logs.last_block() + 1, self.head.block_number + 1)
        for start in range(0, len(missing), _INDEXED_AT_A_TIME):
            if len(missing) > _INDEXED_AT_A_TIME:
                log.warning("indexing the chain's logs, once", blocks_left=len(missing) - start)
            with self._connection:
                for number in missing[start : start + _INDEXED_AT_A_TIME]:
                    header = chaindb.get_canonical_block_header_by_number(BlockNumber(number))
                    (transaction,) = chaindb.get_block_transaction_hashes(header)
                    (receipt,) = chaindb.get_receipts(header, receipts)
                    self.logs.add(Position(number, header.hash, transaction), receipt.logs)

    def _next_header(self) -> BlockHeaderAPI:
        return self._chain.create_header_from_parent(self.head, timestamp=self.time, gas_limit=_GAS_LIMIT)


def position_of(block: BlockAPI) -> Position:
    return Position(block.number, block.hash, block.transactions[0].hash)
