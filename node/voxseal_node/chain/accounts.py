"""Accounts that pay for their own transactions, and the published keys that must never be one."""

import secrets
from contextlib import closing
from functools import cache

from eth_account.hdaccount import key_from_seed, seed_from_mnemonic
from web3.types import TxReceipt

from voxseal_errors import InputError
from voxseal_node.chain.contracts import Call
from voxseal_node.chain.rpc import Rpc
from voxseal_node.chain.sender import Sender, mined_transaction, require_funds
from voxseal_node.clock import system_clock
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import Address
from voxseal_node.storage.database import Database

DEVELOPMENT_CHAINS = (1337, 31337)
DEVELOPMENT_MNEMONIC = "test test test test test test test test test test test junk"


class Payer:
    """Sends one transaction at a time, and waits until it is in a block."""

    def __init__(self, rpc: Rpc, key: Key, sender: Sender | None = None) -> None:
        """A node's account needs the node's own `sender`, or the two could take the same nonce."""
        refuse_development_key(key.address, rpc.chain_id)
        self.key, self.address = key, key.address
        self._rpc, self._sender = rpc, sender

    def transact(self, call: Call) -> MinedTransaction:
        return mined_transaction(self._send(call))

    def deploy(self, deployment: Call) -> tuple[Address, MinedTransaction]:
        receipt = self._send(deployment)
        return str(receipt["contractAddress"]).lower(), mined_transaction(receipt)

    def _send(self, call: Call) -> TxReceipt:
        if call.value:  # Otherwise the gas estimate fails first, in each node's own words.
            require_funds(self._rpc, self.address, call.value)
        if self._sender:
            return _send_and_wait(self._sender, call)
        # An outbox in memory is enough, since the chain itself shows which of a command's calls were mined.
        with closing(Database("sqlite://", "sender")) as database:
            database.migrate()
            return _send_and_wait(Sender(self._rpc, self.key, database, system_clock), call)


def _send_and_wait(sender: Sender, call: Call) -> TxReceipt:
    # A fresh idempotency key, since the same call twice (two withdrawals, say) means two transactions.
    return sender.wait(sender.send(call, secrets.token_hex(16)), poll=True)


def refuse_development_key(address: Address, chain_id: int) -> None:
    if chain_id not in DEVELOPMENT_CHAINS and address in _development_accounts():
        raise InputError(f"{address} is a published development key; make a new one for chain {chain_id}")


@cache
def _development_accounts() -> set[Address]:
    """The twenty accounts whose keys Hardhat and anvil print."""
    seed = seed_from_mnemonic(DEVELOPMENT_MNEMONIC, "")
    return {Key(key_from_seed(seed, f"m/44'/60'/0'/0/{index}")).address for index in range(20)}
