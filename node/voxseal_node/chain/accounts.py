"""Checks on the accounts that pay for transactions."""

from functools import cache

from voxseal_errors import InputError, UnavailableError
from voxseal_node.chain.outbox import Fees
from voxseal_node.chain.rpc import Rpc
from voxseal_node.protocol.wire import Address

DEVELOPMENT_CHAINS = (1337, 31337)
DEVELOPMENT_MNEMONIC = "test test test test test test test test test test test junk"
_ORDINARY_GAS = 200_000


def refuse_development_key(address: Address, chain_id: int) -> None:
    if chain_id not in DEVELOPMENT_CHAINS and address in _development_accounts():
        raise InputError(f"{address} is a published development key; make a new one for chain {chain_id}")


def going_fees(rpc: Rpc) -> Fees:
    """Enough for the base fee to double, which takes six full blocks."""
    tip = rpc.number("eth_maxPriorityFeePerGas")
    return Fees(tip, 2 * rpc.block("latest").base_fee + tip)


def require_funds(address: Address, rpc: Rpc, wei: int | None = None) -> None:
    """By default, enough for one ordinary transaction: an account that pays fees never reaches zero."""
    needed = _ORDINARY_GAS * going_fees(rpc).max_fee if wei is None else wei
    if rpc.number("eth_getBalance", address, "latest") < needed:
        raise UnavailableError(f"{address} has too little ether to pay for this; send it some")


@cache
def _development_accounts() -> set[Address]:
    """The twenty accounts whose keys Hardhat and anvil print."""
    from eth_account.hdaccount import key_from_seed, seed_from_mnemonic

    from voxseal_node.protocol.signing import Key

    seed = seed_from_mnemonic(DEVELOPMENT_MNEMONIC, "")
    return {Key(key_from_seed(seed, f"m/44'/60'/0'/0/{index}")).address for index in range(20)}
