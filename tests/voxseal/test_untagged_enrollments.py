"""Enrollments whose nonce has no tag, as 0.1.0 made them and as other wallets may."""

from contextlib import contextmanager

import pytest
from eth_account import Account

from testkit.driver import random_hash, unit_vector
from voxseal import NotAuthorisedError, Signer, Wallet
from voxseal_node.holder.terms import Terms


@pytest.fixture
def open_wallet(rig, tmp_path, campplus):
    return lambda home, **options: Wallet(
        tmp_path / home, passphrase="x", network=rig.network_file, model=campplus, **options
    )


@pytest.fixture
def untagged(monkeypatch):
    @contextmanager
    def without_tags():
        with monkeypatch.context() as patch:
            patch.setattr("voxseal_node.holder.client.new_nonce", lambda _: random_hash())
            yield

    return without_tags


@pytest.fixture
def begin_renewal(untagged):
    def begin(wallet, name, guardian=None):
        """Anchored and granted before anyone confirmed it. Returns its record, which is not saved."""
        client, old = wallet.client, wallet.names()[name]
        account, verifier, expiry = wallet._keys.account(old), old.services[0], client.now() + 86_400
        with untagged():
            deal = client.new_deal(account.address, account.address)
        client.anchor(account, deal, client.keepers.deal(unit_vector(1), deal), expiry, verifier)
        client.grant(account, deal.enrollment, verifier, Terms(), expiry)
        if guardian:
            client.appoint(account, deal.enrollment, guardian, 0, verifier)
        return old.model_copy(update={"enrollment": deal.enrollment, "complete": False})

    return begin


def test_a_guardian_and_an_old_backup_follow_a_finished_renewal(open_wallet, untagged, begin_renewal, alice):
    wallet, guardian = open_wallet("phone"), open_wallet("guardian")
    with untagged():
        first = wallet.enroll("alice", alice.enrollment[0])
    wallet.appoint_guardian("alice", address := guardian.as_guardian("alice").address)
    second = begin_renewal(wallet, "alice", address)
    wallet.client.erase(wallet._keys.account(second), first.enrollment, second.services[0])

    assert wallet.enrollment("alice").enrollment == second.enrollment
    third = wallet.renew("alice", alice.enrollment[0])
    assert guardian.ward("alice", first.reference).enrollment == third.enrollment
    assert guardian.erase_as_guardian("alice", first.enrollment)
    assert wallet.enrollment("alice").status == "erased"


def test_an_abandoned_renewal_is_undone_by_its_own_wallet_and_never_finished_by_another(
    open_wallet, begin_renewal, alice, tmp_path
):
    phone, laptop = open_wallet("phone"), open_wallet("laptop")
    first = phone.enroll("alice", alice.enrollment[0]).enrollment
    phone.back_up(tmp_path / "backup")
    laptop.restore(tmp_path / "backup")
    phone._keys.save(abandoned := begin_renewal(phone, "alice"))
    is_live = phone.client.is_live

    assert laptop.enrollment("alice").enrollment == first and is_live(abandoned.enrollment)
    phone.client.begin_revoke(phone._keys.account(abandoned), first, abandoned.services[0], nonce=1).relay()
    assert [consent.status for consent in laptop.consents("alice")] == ["live"]
    assert phone.enrollment("alice").enrollment == first and not is_live(abandoned.enrollment)
    assert [consent.status for consent in laptop.consents("alice")] == ["revoked"]


def test_a_thiefs_enrollment_is_reported_to_the_guardian_and_erased_by_the_holder(
    open_wallet, begin_renewal, alice
):
    wallet, guardian = open_wallet("phone"), open_wallet("guardian")
    first = wallet.enroll("alice", alice.enrollment[0]).enrollment
    wallet.appoint_guardian("alice", guardian.as_guardian("alice").address)
    thiefs = begin_renewal(wallet, "alice").enrollment
    with pytest.raises(NotAuthorisedError, match="does not name you"):
        guardian.erase_as_guardian("alice", first)
    assert [wallet.client.is_live(first), wallet.client.is_live(thiefs)] == [False, True]
    assert len(wallet.erase("alice")) == 1 and not wallet.client.is_live(thiefs)


def test_an_outside_signers_names_stay_apart_through_renewals_made_elsewhere(
    open_wallet, untagged, alice, tmp_path
):
    account = Account.create()
    signer = Signer(account.address, lambda data: account.sign_typed_data(full_message=data).signature)
    phone, laptop = open_wallet("phone", signer=signer), open_wallet("laptop", signer=signer)
    with untagged():
        for name in ("alice", "bob"):
            phone.enroll(name, alice.enrollment[0])
    phone.back_up(tmp_path / "backup")
    laptop.restore(tmp_path / "backup")
    renewed = [phone.renew(name, alice.enrollment[0]).enrollment for name in ("alice", "bob", "alice")]

    assert [laptop.enrollment(name).enrollment for name in ("bob", "alice")] == renewed[1:]
    laptop.erase("alice")
    assert [phone.enrollment(name).status for name in ("alice", "bob")] == ["erased", "live"]
