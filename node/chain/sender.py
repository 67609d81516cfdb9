"""Getting a transaction mined exactly once.

A transaction is written to the database, with its nonce, before any node sees it, and stays there until it
is final. Every later version of it (rebroadcast, repriced, resent after a reorg or a restart) has that same
nonce, so at most one can be mined. Replicas share the table, and so never take the same nonce.
"""

import time
from collections.abc import Callable
from typing import Any

from biometrics.errors import NotAuthorisedError, UnavailableError
from node.chain.contracts import Call, explain
from node.chain.rpc import RevertError, Rpc, RpcError
from node.clock import Clock
from node.database import Connection, Database, Row
from node.logs import log
from node.protocol.signin import Mined
from node.protocol.signing import Key, keccak
from node.protocol.wire import from_hex, to_hex

REPRICE_SECONDS = 30
MAX_PREMIUM = 10
"""Repricing stops at this multiple of the going fee, so that a stalled chain cannot drain the account."""
_WAIT_SECONDS = 120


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
        with self._database.connection() as connection:
            if same := self._same(connection, call, subject):
                return int(same.nonce)
        try:
            gas = self._estimate(call)
        except NotAuthorisedError:
            # The same call, from another thread or replica, may have been mined since we looked.
            with self._database.connection() as connection:
                if same := self._same(connection, call, subject):
                    return int(same.nonce)
            raise
        if max_gas is not None and gas > max_gas:
            raise NotAuthorisedError(f"the relayer pays for at most {max_gas} gas; submit this yourself")
        tip, max_fee = self._going_fees()
        unused = self._rpc.number("eth_getTransactionCount", self._key.address, "pending")
        with self._database.transaction() as connection:
            connection.lock("sender")
            if same := self._same(connection, call, subject):
                return int(same.nonce)
            if self._waiting(connection, subject):
                raise UnavailableError("a conflicting transaction is waiting to be mined; try again shortly")
            if charge:
                charge(connection)
            (last,) = connection.rows("SELECT coalesce(max(nonce), -1) AS nonce FROM transactions")
            (row,) = connection.rows(
                "INSERT INTO transactions VALUES (:nonce, :subject, :to, :data, :gas, :tip, :fee, '', :now)"
                " RETURNING *",
                nonce=max(unused, last.nonce + 1),
                subject=subject,
                to=call.to,
                data=call.data,
                gas=gas * 5 // 4,
                tip=tip,
                fee=max_fee,
                now=self._clock(),
            )
            signed = self._record_version(connection, row, tip, max_fee)
        self._broadcast(signed)
        return int(row.nonce)

    def wait(self, nonce: int, *, tend: bool = False) -> dict[str, Any]:
        """The receipt, once the transaction is in a block. Pass `tend` if nothing else calls `tend`."""
        started = time.monotonic()
        hashes = ""
        while (waited := time.monotonic() - started) < _WAIT_SECONDS:
            with self._database.connection() as connection:
                row = connection.row("SELECT hashes FROM transactions WHERE nonce = :nonce", nonce=nonce)
            hashes = row.hashes if row else hashes
            if receipt := self._receipt(hashes):
                if not int(receipt["status"], 16):
                    raise NotAuthorisedError("another transaction overtook this one; sign a new message")
                return receipt
            if row is None:
                break
            if tend:
                self.tend()
            time.sleep(min(0.05 + waited / 10, 1))
        raise UnavailableError("the transaction is not mined yet, and may still be; check again later")

    def transact(self, call: Call, subject: str, **options: Any) -> Mined:
        receipt = self.wait(self.send(call, subject, **options))
        block, gas = int(receipt["blockNumber"], 16), int(receipt["gasUsed"], 16)
        return Mined(transaction=receipt["transactionHash"], block=block, gas=gas)

    def is_waiting(self, subject: str) -> bool:
        with self._database.connection() as connection:
            return self._waiting(connection, subject)

    def tend(self) -> None:
        """Forget what is final, and offer again whatever is not in a block, at a higher fee if it is slow."""
        with self._database.connection() as connection:
            rows = connection.rows("SELECT * FROM transactions ORDER BY nonce")
        if not rows:
            return
        final, mined = (
            self._rpc.number("eth_getTransactionCount", self._key.address, tag)
            for tag in ("finalized", "latest")
        )
        for row in rows:
            if row.nonce >= mined:
                self._broadcast(self._reprice(row.nonce))
        with self._database.connection() as connection:
            # Kept a while even when final, for whoever is still waiting on it or about to ask again.
            connection.run(
                "DELETE FROM transactions WHERE nonce < :final AND priced < :before",
                final=final,
                before=self._clock() - 2 * _WAIT_SECONDS,
            )

    def _same(self, connection: Connection, call: Call, subject: str) -> Row | None:
        sql = "SELECT nonce FROM transactions WHERE subject = :subject AND data = :data"
        return connection.row(sql, subject=subject, data=call.data)

    def _waiting(self, connection: Connection, subject: str) -> bool:
        (last,) = connection.rows(
            "SELECT max(nonce) AS nonce FROM transactions WHERE subject = :s", s=subject
        )
        if last.nonce is None:
            return False
        return bool(last.nonce >= self._rpc.number("eth_getTransactionCount", self._key.address, "latest"))

    def _estimate(self, call: Call) -> int:
        request = {"from": self._key.address, "to": call.to, "data": to_hex(call.data)}
        try:
            return self._rpc.number("eth_estimateGas", request)
        except RevertError as revert:
            raise explain(revert) from None

    def _going_fees(self) -> tuple[int, int]:
        tip = self._rpc.number("eth_maxPriorityFeePerGas")
        return tip, 2 * self._rpc.block("latest").base_fee + tip

    def _reprice(self, nonce: int) -> bytes:
        going_tip, going_fee = self._going_fees()
        with self._database.transaction() as connection:
            connection.lock("sender")
            (row,) = connection.rows("SELECT * FROM transactions WHERE nonce = :nonce", nonce=nonce)
            tip, max_fee = row.tip, row.max_fee
            if self._clock() - row.priced >= REPRICE_SECONDS and max_fee < MAX_PREMIUM * going_fee:
                # Nodes replace a waiting transaction only when both fees rise by at least a tenth.
                tip, max_fee = max(going_tip, tip * 5 // 4 + 1), max(going_fee, max_fee * 5 // 4 + 1)
            return self._record_version(connection, row, tip, max_fee)

    def _record_version(self, connection: Connection, row: Row, tip: int, max_fee: int) -> bytes:
        """Sign at these fees. Signing is deterministic, so unchanged fees give the same transaction."""
        signed = self._key.sign_transaction(
            {
                "chainId": self._rpc.chain_id,
                "nonce": row.nonce,
                "to": from_hex(row.recipient or ""),
                "data": row.data,
                "gas": row.gas,
                "maxPriorityFeePerGas": tip,
                "maxFeePerGas": max_fee,
            }
        )
        if (version := to_hex(keccak(signed))) not in row.hashes:
            connection.run(
                "UPDATE transactions SET tip = :tip, max_fee = :fee, hashes = :hashes, priced = :now"
                " WHERE nonce = :nonce",
                tip=tip,
                fee=max_fee,
                hashes=f"{version} {row.hashes}",
                now=self._clock(),
                nonce=row.nonce,
            )
        return signed

    def _broadcast(self, signed: bytes) -> None:
        # "Already known", "nonce too low" and "underpriced" are worded differently by every node, and
        # `tend` resolves them all by looking at the chain.
        try:
            self._rpc("eth_sendRawTransaction", to_hex(signed))
        except RpcError as error:
            log.info("transaction not taken", reason=str(error))

    def _receipt(self, hashes: str) -> dict[str, Any] | None:
        return next(filter(None, (self._rpc("eth_getTransactionReceipt", h) for h in hashes.split())), None)
