"""Signs Ethereum transactions with eth-account's encoding and libsecp256k1's arithmetic.

Without coincurve, which has no wheel for Python 3.14, eth-account would sign in pure Python, in a time that depends
on the key and the nonce. This module is apart from `signing` because eth-account is slow to import.
"""

from typing import Any

from btclib_secp256k1 import keys, recovery
from eth_account import Account
from eth_keys.backends.base import BaseECCBackend
from eth_keys.datatypes import PrivateKey, PublicKey, Signature


class _Libsecp256k1(BaseECCBackend):
    """The two operations of an eth-keys backend that use a private key to sign a transaction."""

    def ecdsa_sign(self, msg_hash: bytes, private_key: PrivateKey) -> Signature:
        compact, parity = recovery.sign(msg_hash, private_key.to_bytes())
        return Signature(compact + bytes([parity]))

    def private_key_to_public_key(self, private_key: PrivateKey) -> PublicKey:
        return PublicKey(keys.pubkey_from_prvkey(private_key.to_bytes(), compressed=False)[1:])


def sign_transaction(transaction: dict[str, Any], secret: bytes) -> bytes:
    """The signed transaction, as `eth_sendRawTransaction` takes it."""
    key = PrivateKey(secret, backend=_Libsecp256k1())
    return bytes(Account.sign_transaction(transaction, key).raw_transaction)
