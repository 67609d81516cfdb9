"""Getting a transaction mined exactly once.

A transaction is written to the database, with its nonce, before any node sees it, and stays there until it
is final. Every later version of it (rebroadcast, repriced, resent after a reorg or a restart) has that same
nonce, so at most one can be mined. Replicas share the table, and so never take the same nonce. No call to the
chain is made while the table is locked.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.chain import outbox
from voxseal_node.chain.accounts import going_fees, require_funds
from voxseal_node.chain.contracts import Call, explain
from voxseal_node.chain.outbox import Fees
from voxseal_node.chain.rpc import RevertError, Rpc, RpcError
from voxseal_node.clock import Clock
from voxseal_node.logs import log
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import to_hex
from voxseal_node.storage.database import Connection, Database, Row

REPRICE_SECONDS = 30
MAX_PREMIUM = 10
"""Repricing stops at this multiple of the going fee, so that a stalled chain cannot drain the account."""
WAIT_SECONDS = 120
_SPARE_GAS = 50_000
"""A call may write two more slots by the time that it is mined, as a licence earns with every second."""


class Sender:
    def __init__(self, rpc: Rpc, key: Key, database: Database, clock: Clock) -> None:
        self._rpc = rpc
        self._key = key
        self._database = database
        self._clock = clock

    def send(
        self,
        call: Call,
        subject: str,
        *,
        max_gas: int | None = None,
        charge: Callable[[Connection], None] | None = None,
    ) -> int:
        """Broadcast a call that would succeed, and return its nonce.

        Calls with one `subject` exclude each other on chain, so only one is paid for at a time, and the same
        call again joins the first. `charge` runs only for a transaction that is really sent, and may refuse.
        """
        if (joined := self._join(call, subject)) is not None:
            return joined
        mined = self._count("latest")  # Before the estimate, which must have seen whatever this counts.
        try:
            gas = self._estimate(call)
        except NotAuthorisedError:
            # The same call, from another thread or replica, may have been mined since we looked.
            if (joined := self._join(call, subject)) is not None:
                return joined
            raise
        if max_gas is not None and gas > max_gas:
            raise NotAuthorisedError(f"the relayer pays for at most {max_gas} gas; submit this yourself")
        gas, fees, unused = gas + max(gas // 4, _SPARE_GAS), going_fees(self._rpc), self._count("pending")
        require_funds(self._key.address, self._rpc, gas * fees.max_fee + call.value)
        with self._database.transaction() as connection:
            connection.lock("sender")
            if (joined := outbox.nonce_of(connection, call, subject)) is not None:
                return joined
            if outbox.last_nonce(connection, subject) >= mined:
                raise UnavailableError("a conflicting transaction is waiting to be mined; try again shortly")
            if charge:
                charge(connection)
            nonce = max(unused, outbox.last_nonce(connection) + 1)
            signed = self._sign(connection, outbox.add(connection, nonce, subject, call, gas), fees)
        self._broadcast(signed)
        return nonce

    def wait(self, nonce: int, *, poll: bool = False) -> dict[str, Any]:
        """The receipt, once the transaction is in a block. Pass `poll` if nothing else calls `poll`."""
        started = time.monotonic()
        while (waited := time.monotonic() - started) < WAIT_SECONDS:
            # The transaction is on its way, so an outage now is no reason to report a failure.
            with suppress(UnavailableError):
                if receipt := self._receipt(nonce):
                    return receipt
                if poll:
                    self.poll()
            time.sleep(min(0.05 + waited / 10, 1))
        raise UnavailableError("the transaction is not mined yet, and may still be; check again later")

    def transact(self, call: Call, subject: str, **options: Any) -> MinedTransaction:
        receipt = self.wait(self.send(call, subject, **options))
        block, gas = int(receipt["blockNumber"], 16), int(receipt["gasUsed"], 16)
        return MinedTransaction(transaction=receipt["transactionHash"], block=block, gas=gas)

    def is_pending(self, subject: str) -> bool:
        with self._database.connection() as connection:
            last = outbox.last_nonce(connection, subject)
        return last >= 0 and last >= self._count("latest")

    def poll(self) -> None:
        """Forget what is final, and offer again whatever is not in a block, at a higher fee if it is slow."""
        with self._database.connection() as connection:
            rows = outbox.everything(connection)
        if not rows:
            return
        mined = self._count("latest")
        if waiting := [row for row in rows if row.nonce >= mined]:
            fees = going_fees(self._rpc)
            if waiting[0].nonce > mined and self._age(waiting[0]) >= REPRICE_SECONDS:
                self._fill_gap(mined, fees)
            for row in waiting:
                self._offer_again(row.nonce, fees)
        # Kept a while even when final, for whoever is still waiting on it or about to ask again.
        if old := [row for row in rows if row.nonce < mined and self._age(row) > 2 * WAIT_SECONDS]:
            final = self._final_count() or self._final_count_by_receipts(old)
            with self._database.connection() as connection:
                outbox.forget(connection, [row.nonce for row in old if row.nonce < final])

    def _join(self, call: Call, subject: str) -> int | None:
        with self._database.connection() as connection:
            return outbox.nonce_of(connection, call, subject)

    def _count(self, block: str) -> int:
        return self._rpc.number("eth_getTransactionCount", self._key.address, block)

    def _final_count(self) -> int:
        """0 if the node cannot say. geth keeps the state of 128 blocks, and finality may lie further back."""
        try:
            return self._count("finalized")
        except RpcError:
            return 0

    def _final_count_by_receipts(self, rows: list[Row]) -> int:
        final_block, count = self._rpc.block("finalized").number, 0
        for row in rows:
            if receipt := self._mined_version(row):
                if int(receipt["blockNumber"], 16) > final_block:
                    break
                count = row.nonce + 1
        return count

    def _mined_version(self, row: Row) -> dict[str, Any] | None:
        receipts = (self._rpc("eth_getTransactionReceipt", version) for version in row.hashes.split())
        return next(filter(None, receipts), None)

    def _age(self, row: Row) -> int:
        return abs(self._clock() - int(row.priced))  # It may have been priced while the clock was fast.

    def _estimate(self, call: Call) -> int:
        request = {"from": self._key.address, "to": call.to, "data": to_hex(call.data)}
        try:
            return self._rpc.number("eth_estimateGas", request | {"value": hex(call.value)})
        except RevertError as revert:
            raise explain(revert) from None

    def _offer_again(self, nonce: int, going: Fees) -> None:
        with self._database.transaction() as connection:
            connection.lock("sender")
            if (row := outbox.at(connection, nonce)) is None:
                return
            fees = Fees(row.tip, row.max_fee)
            if self._age(row) >= REPRICE_SECONDS and fees.max_fee < MAX_PREMIUM * going.max_fee:
                # Nodes replace a waiting transaction only when both fees rise by at least a tenth.
                fees = Fees(*(max(now, old * 5 // 4 + 1) for now, old in zip(going, fees, strict=True)))
            signed = self._sign(connection, row, fees)
        self._broadcast(signed)

    def _fill_gap(self, nonce: int, fees: Fees) -> None:
        """A transaction that a restored database does not know of, once dropped, blocks every later one."""
        if self._count("pending") > nonce:  # The node still has it, and it is not ours to cancel.
            return
        nothing = Call(self._key.address, b"")
        gas = self._estimate(nothing)
        with self._database.transaction() as connection:
            connection.lock("sender")
            if outbox.at(connection, nonce):
                return
            signed = self._sign(connection, outbox.add(connection, nonce, "gap", nothing, gas), fees)
        self._broadcast(signed)

    def _sign(self, connection: Connection, row: Row, fees: Fees) -> bytes:
        return outbox.sign(connection, row, fees, self._key, self._rpc.chain_id, self._clock())

    def _broadcast(self, signed: bytes) -> None:
        # "Already known", "nonce too low" and "underpriced" are worded differently by every node, and a
        # lost reply says nothing at all. `poll` resolves them all by looking at the chain.
        try:
            self._rpc("eth_sendRawTransaction", to_hex(signed))
        except UnavailableError as error:
            log.info("transaction not taken", reason=str(error))

    def _receipt(self, nonce: int) -> dict[str, Any] | None:
        is_final = self._final_count() > nonce  # First, so that a final one's receipt is found below.
        with self._database.connection() as connection:
            row = outbox.at(connection, nonce)
        receipt = self._mined_version(row) if row else None
        if receipt and not int(receipt["status"], 16):
            raise NotAuthorisedError("another transaction overtook this one; sign a new message")
        if is_final and not receipt:
            with self._database.connection() as connection:
                outbox.forget(connection, [nonce])
            raise NotAuthorisedError("another program used this account's key at the same time; try again")
        return receipt
