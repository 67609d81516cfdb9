"""An account that pays for its own transactions."""

import secrets
from contextlib import closing
from typing import Any

from voxseal_node.chain.accounts import refuse_development_key, require_funds
from voxseal_node.chain.contracts import Call
from voxseal_node.chain.rpc import Rpc
from voxseal_node.chain.sender import Sender
from voxseal_node.clock import system_clock
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.signing import Key
from voxseal_node.storage.database import Database


class Payer:
    def __init__(self, rpc: Rpc, key: Key, sender: Sender | None = None) -> None:
        """A node's account needs the node's own `sender`, or the two could take the same nonce."""
        refuse_development_key(key.address, rpc.chain_id)
        self.key, self.address = key, key.address
        self._rpc, self._sender = rpc, sender

    def receipt(self, call: Call) -> dict[str, Any]:
        """Send a call, and wait until it is in a block."""
        if call.value:  # Otherwise the gas estimate fails first, in each node's own words.
            require_funds(self.address, self._rpc, call.value)
        if self._sender:
            return _transact(self._sender, call)
        # A command's transactions are sent one at a time, and the chain itself shows which were mined.
        with closing(Database("sqlite://", "sender")) as journal:
            journal.migrate()
            return _transact(Sender(self._rpc, self.key, journal, system_clock), call)

    def transact(self, call: Call) -> MinedTransaction:
        receipt = self.receipt(call)
        block, gas = int(receipt["blockNumber"], 16), int(receipt["gasUsed"], 16)
        return MinedTransaction(transaction=receipt["transactionHash"], block=block, gas=gas)


def _transact(sender: Sender, call: Call) -> dict[str, Any]:
    # A subject of its own, since the same call twice (two withdrawals, say) means two transactions.
    return sender.wait(sender.send(call, secrets.token_hex(16)), poll=True)
