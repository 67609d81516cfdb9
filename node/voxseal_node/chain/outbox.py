"""The table of an account's transactions that may not be final yet, and every version signed of each."""

from collections.abc import Sequence
from typing import NamedTuple

from voxseal_node.chain.contracts import Call
from voxseal_node.protocol.signing import Key, keccak
from voxseal_node.protocol.wire import from_hex, to_hex
from voxseal_node.storage.database import Connection, Row


class Fees(NamedTuple):
    """In wei for each unit of gas, as in EIP-1559."""

    tip: int
    max_fee: int


def everything(connection: Connection) -> Sequence[Row]:
    return connection.rows("SELECT * FROM transactions ORDER BY nonce")


def at(connection: Connection, nonce: int) -> Row | None:
    return connection.row("SELECT * FROM transactions WHERE nonce = :nonce", nonce=nonce)


def nonce_of(connection: Connection, call: Call, subject: str) -> int | None:
    sql = "SELECT nonce FROM transactions WHERE subject = :subject AND data = :data"
    row = connection.row(sql, subject=subject, data=call.data)
    return int(row.nonce) if row else None


def last_nonce(connection: Connection, subject: str | None = None) -> int:
    """Of all, or of those with this subject; -1 if there is none."""
    sql = "SELECT coalesce(max(nonce), -1) AS nonce FROM transactions"
    (row,) = connection.rows(f"{sql} WHERE subject = :s", s=subject) if subject else connection.rows(sql)
    return int(row.nonce)


def add(connection: Connection, nonce: int, subject: str, call: Call, gas: int) -> Row:
    (row,) = connection.rows(
        "INSERT INTO transactions (nonce, subject, recipient, data, value, gas, tip, max_fee, hashes, priced)"
        " VALUES (:nonce, :subject, :to, :data, :value, :gas, 0, 0, '', 0) RETURNING *",
        nonce=nonce,
        subject=subject,
        to=call.to,
        data=call.data,
        value=str(call.value),
        gas=gas,
    )
    return row


def sign(connection: Connection, row: Row, fees: Fees, key: Key, chain_id: int, now: int) -> bytes:
    """Record a version at these fees. Signing is deterministic, so unchanged fees add none."""
    signed = key.sign_transaction(
        {
            "chainId": chain_id,
            "nonce": row.nonce,
            "to": from_hex(row.recipient or ""),
            "data": row.data,
            "value": int(row.value),
            "gas": row.gas,
            "maxPriorityFeePerGas": fees.tip,
            "maxFeePerGas": fees.max_fee,
        }
    )
    if (version := to_hex(keccak(signed))) not in row.hashes:
        connection.run(
            "UPDATE transactions SET tip = :tip, max_fee = :max_fee, hashes = :hashes, priced = :now"
            " WHERE nonce = :nonce",
            **fees._asdict(),
            hashes=f"{version} {row.hashes}",
            now=now,
            nonce=row.nonce,
        )
    return signed


def forget(connection: Connection, nonces: Sequence[int]) -> None:
    connection.run_many("DELETE FROM transactions WHERE nonce = :nonce", [{"nonce": n} for n in nonces])
