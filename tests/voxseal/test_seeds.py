"""A wallet with a guardian's seed beside its own."""

import json

import pytest

from voxseal import NotAuthorisedError, Wallet
from voxseal._internal.keystore import Keystore


def addresses(keystore):
    return [key.address for key in keystore.keys("label")]


def test_a_backup_under_another_passphrase_joins_a_wallet_and_goes_into_its_backups(tmp_path):
    ours, theirs = (Keystore(tmp_path / name, lambda _, name=name: name) for name in ("ours", "theirs"))
    both = addresses(ours) + addresses(theirs)
    theirs.back_up(tmp_path / "backup")
    assert json.loads((tmp_path / "ours" / "wallet.json").read_text()).keys() == {
        "version",
        "seed",
        "records",
    }

    with pytest.raises(NotAuthorisedError, match="passphrase does not open"):
        ours.restore(tmp_path / "backup")
    for _ in range(2):
        ours.restore(tmp_path / "backup", "theirs")
    assert ours.read().version == 2

    ours.back_up(tmp_path / "both")
    (new := Keystore(tmp_path / "new", lambda _: "ours")).restore(tmp_path / "both")
    assert addresses(new) == both


def test_a_guardian_still_acts_with_a_key_from_a_decomposed_label(wallet, rig, alice, tmp_path):
    with Wallet(tmp_path / "guardian", passphrase="x", network=rig.network_file) as guardian:
        assert guardian.as_guardian("Zoe\u0308").address == guardian.as_guardian("Zo\u00eb").address
        enrollment = wallet.enroll("zoe", alice.enrollment[0]).enrollment
        wallet.appoint_guardian("zoe", next(guardian._keystore.keys("guardian Zoe\u0308")).address)
        assert guardian.erase_as_guardian("Zo\u00eb", enrollment)
