"""Encryption to a keeper, between keepers, and at rest. Every ciphertext is bound to a stated context."""

import os
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

PUBLIC_KEYS_LENGTH = 1184 + 32 + 32
"""ML-KEM-768 and X25519 for HPKE, then X25519 for agreeing keys with other keepers."""

_SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_NONCE_LENGTH = 12
OVERHEAD = _NONCE_LENGTH + 16
"""What `encrypt` adds: a nonce and a tag."""
SEAL_OVERHEAD = 1120 + 16
"""What `seal` adds: an encapsulated key and a tag."""


class DecryptionError(ValueError):
    """The ciphertext is damaged, or was made with another key or for another context."""


def derive(secret: bytes, purpose: str, length: int = 32) -> bytes:
    return HKDF(hashes.SHA256(), length, salt=None, info=_bind(purpose)).derive(secret)


def encrypt(key: bytes, plaintext: bytes, context: str) -> bytes:
    nonce = os.urandom(_NONCE_LENGTH)
    return nonce + AESGCM(key).encrypt(nonce, plaintext, _bind(context))


def decrypt(key: bytes, ciphertext: bytes, context: str) -> bytes:
    try:
        return AESGCM(key).decrypt(ciphertext[:_NONCE_LENGTH], ciphertext[_NONCE_LENGTH:], _bind(context))
    except (InvalidTag, ValueError):
        raise DecryptionError from None


def seal(public_keys: bytes, plaintext: bytes, context: str) -> bytes:
    """Encrypt to a keeper with hybrid HPKE (RFC 9180), in base mode."""
    recipient = hpke.MLKEM768X25519PublicKey(
        MLKEM768PublicKey.from_public_bytes(public_keys[:-64]),
        X25519PublicKey.from_public_bytes(public_keys[-64:-32]),
    )
    return _SUITE.encrypt(plaintext, recipient, info=_bind(context))


@lru_cache(maxsize=256)
def are_usable(public_keys: bytes) -> bool:
    """Not every string of the right length is an ML-KEM key, and some X25519 points agree on nothing."""
    try:
        seal(public_keys, b"", "")
        X25519PrivateKey.generate().exchange(X25519PublicKey.from_public_bytes(public_keys[-32:]))
    except ValueError:
        return False
    return True


class KeeperKeys:
    """A keeper's private encryption keys, all derived from its one secret."""

    def __init__(self, secret: bytes) -> None:
        lattice = MLKEM768PrivateKey.from_seed_bytes(derive(secret, "ml-kem", 64))
        curve = X25519PrivateKey.from_private_bytes(derive(secret, "x25519"))
        self._hybrid = hpke.MLKEM768X25519PrivateKey(lattice, curve)
        self._pairing = X25519PrivateKey.from_private_bytes(derive(secret, "pairing"))
        self.public = b"".join(key.public_key().public_bytes_raw() for key in (lattice, curve, self._pairing))
        self.pair_key = lru_cache(maxsize=256)(self._agree)
        self.channel_key = lru_cache(maxsize=4096)(self.unseal)

    def unseal(self, ciphertext: bytes, context: str) -> bytes:
        try:
            return _SUITE.decrypt(ciphertext, self._hybrid, info=_bind(context))
        except (InvalidTag, ValueError):
            raise DecryptionError from None

    def _agree(self, peer_keys: bytes) -> bytes:
        return derive(self._pairing.exchange(X25519PublicKey.from_public_bytes(peer_keys[-32:])), "pair")


def _bind(context: str) -> bytes:
    return f"voxseal/1 {context}".encode()
