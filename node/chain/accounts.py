"""Checks on the accounts that pay for transactions."""

from functools import cache

from biometrics.errors import InputError, UnavailableError
from node.chain.rpc import Rpc
from node.protocol.wire import Address

DEVELOPMENT_CHAINS = (1337, 31337)
DEVELOPMENT_MNEMONIC = "test test test test test test test test test test test junk"


def refuse_development_key(address: Address, chain_id: int) -> None:
    if chain_id not in DEVELOPMENT_CHAINS and address in _development_accounts():
        raise InputError(f"{address} is a published development key; make a new one for chain {chain_id}")


def require_funds(address: Address, rpc: Rpc) -> None:
    if not rpc.number("eth_getBalance", address, "latest"):
        raise UnavailableError(f"{address} has no ether to pay for transactions; send it some")


@cache
def _development_accounts() -> set[Address]:
    """The twenty accounts whose keys Hardhat and anvil print."""
    from eth_account.hdaccount import key_from_seed, seed_from_mnemonic

    from node.protocol.signing import Key

    seed = seed_from_mnemonic(DEVELOPMENT_MNEMONIC, "")
    return {Key(key_from_seed(seed, f"m/44'/60'/0'/0/{index}")).address for index in range(20)}
