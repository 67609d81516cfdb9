from node.protocol import sealing
from node.protocol.cids import cid_of

ONE, TWO, THREE = (sealing.KeeperKeys(bytes([seed]) * 32) for seed in (1, 2, 3))


def test_a_sealed_message_opens_only_for_its_keeper_and_its_context():
    sealed = sealing.seal(ONE.public, b"share", "here")
    assert ONE.unseal(sealed, "here") == b"share"
    assert [TWO.unseal(sealed, "here"), ONE.unseal(sealed, "there"), ONE.unseal(sealed[:50], "here")] == [
        None
    ] * 3


def test_two_keepers_agree_on_a_key_that_a_third_does_not_have():
    assert ONE.pair_key(TWO.public) == TWO.pair_key(ONE.public) != THREE.pair_key(ONE.public)


def test_a_ciphertext_opens_only_whole_and_in_its_context():
    key = bytes(32)
    ciphertext = sealing.encrypt(key, b"point", "here")
    assert sealing.decrypt(key, ciphertext, "here") == b"point"
    assert ciphertext != sealing.encrypt(key, b"point", "here")
    assert all(sealing.decrypt(key, bad, "here") is None for bad in (ciphertext[:-1], b""))
    assert sealing.decrypt(key, ciphertext, "there") is None


def test_the_empty_block_has_its_well_known_cid():
    assert cid_of(b"") == "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"
