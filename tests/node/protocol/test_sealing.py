import hmac
from hashlib import sha3_256

import pytest
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from voxseal_errors import InputError
from voxseal_node.protocol import sealing
from voxseal_node.protocol.cids import cid_of
from voxseal_node.protocol.committee import Member
from voxseal_node.protocol.wire import ZERO_ADDRESS, parse

ONE, TWO, THREE = (sealing.KeeperKeys(bytes([seed]) * 32) for seed in (1, 2, 3))


def test_a_sealed_message_opens_only_for_its_keeper_and_its_context():
    sealed = sealing.seal(ONE.public, b"share", "here")
    assert ONE.unseal(sealed, "here") == b"share"
    for keys, ciphertext, context in (
        (TWO, sealed, "here"),
        (ONE, sealed, "there"),
        (ONE, sealed[:50], "here"),
    ):
        with pytest.raises(sealing.DecryptionError):
            keys.unseal(ciphertext, context)


def test_two_keepers_agree_on_a_key_that_a_third_does_not_have():
    assert ONE.pair_key(TWO.public) == TWO.pair_key(ONE.public) != THREE.pair_key(ONE.public)


def test_a_ciphertext_opens_only_whole_and_in_its_context():
    key = bytes(32)
    ciphertext = sealing.encrypt(key, b"point", "here")
    assert sealing.decrypt(key, ciphertext, "here") == b"point"
    assert ciphertext != sealing.encrypt(key, b"point", "here")
    for bad, context in ((ciphertext[:-1], "here"), (b"", "here"), (ciphertext, "there")):
        with pytest.raises(sealing.DecryptionError):
            sealing.decrypt(key, bad, context)


def test_the_empty_block_has_its_well_known_cid():
    assert cid_of(b"") == "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"


def test_a_keeper_opens_what_is_sealed_step_by_step_as_rfc_9180_and_x_wing_say():
    suite = b"HPKE-v1" + b"HPKE" + bytes.fromhex("647a 0001 0002")

    def extract(salt, label, material=b""):
        return hmac.digest(salt, suite + label + material, "sha256")

    def expand(secret, label, info, length):
        return hmac.digest(secret, length.to_bytes(2) + suite + label + info + b"\x01", "sha256")[:length]

    lattice, curve = ONE.public[:1184], ONE.public[1184:1216]
    lattice_secret, lattice_sent = MLKEM768PublicKey.from_public_bytes(lattice).encapsulate()
    ephemeral = X25519PrivateKey.generate()
    curve_secret = ephemeral.exchange(X25519PublicKey.from_public_bytes(curve))
    curve_sent = ephemeral.public_key().public_bytes_raw()
    shared = sha3_256(
        lattice_secret + curve_secret + curve_sent + curve + bytes.fromhex("5c2e2f2f5e5c")
    ).digest()

    schedule = b"\x00" + extract(b"", b"psk_id_hash") + extract(b"", b"info_hash", b"voxseal/1 here")
    secret = extract(shared, b"secret")
    key, nonce = expand(secret, b"key", schedule, 32), expand(secret, b"base_nonce", schedule, 12)
    sealed = lattice_sent + curve_sent + AESGCM(key).encrypt(nonce, b"share", b"")
    assert ONE.unseal(sealed, "here") == b"share"


@pytest.mark.parametrize(("start", "damage"), [(0, b"\xff" * 3), (1184, bytes(32)), (1216, bytes(32))])
def test_a_card_with_keys_that_nothing_can_be_sealed_to_is_refused_when_read(start, damage):
    keys = ONE.public[:start] + damage + ONE.public[start + len(damage) :]
    with pytest.raises(InputError, match="not a keeper's public keys"):
        parse(Member, {"address": ZERO_ADDRESS, "keys": keys}, "the card")
