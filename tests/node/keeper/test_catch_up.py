"""Holds and releases that a keeper was not told of."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit.driver import ProtocolDriver
from testkit.embedded import embedded_rig
from testkit.wards import Ward
from voxseal_node.chain.rpc import Rpc
from voxseal_node.keeper.catch_up import ASK_PEERS_SECONDS, ReleaseFollower


@pytest.fixture(scope="module")
def early(tmp_path_factory, campplus):
    """Revoked by their guardian and granted again, before any keeper followed the chain for holds."""
    with embedded_rig(tmp_path_factory.mktemp("catch-up"), campplus) as rig:
        ward = Ward(rig, ProtocolDriver(rig.network, rig.verifier.context.key))
        ward.relay(ward.revocation())
        ward.grant()
        rig.advance(0)
        yield ward


@pytest.fixture
def ward(early):
    return Ward(early.rig, early.driver)


def test_an_upgrade_locks_out_nobody_whose_consent_was_granted_again(early):
    early.rig.advance(0)
    assert not early.is_held() and early.withdrawals().guardian_actions == ()


def test_a_revoke_that_only_reached_a_relay_holds_though_the_thief_renewed_and_erased_first(ward):
    ward.relay(ward.revocation(ward.account))
    ward.grant()
    ward.relay(revocation := ward.revocation())
    renewed = ward.another()
    ward.client.erase(ward.account, ward.id, ward.verifier)
    ward.rig.advance(0)
    assert renewed.is_held() and not renewed.is_found()
    (action,) = ward.withdrawals().guardian_actions
    assert (action.digest, action.guardian) == (
        revocation.message.digest(ward.driver.domain),
        ward.guardian.address,
    )


def test_a_revoke_that_was_sent_to_the_contract_past_every_relay_holds(ward):
    sender, call = ward.rig.keepers[0].context.sender, ward.client.ledger.revoke_call(ward.revocation())
    sender.transact(call, f"revoke {ward.id}")
    ward.grant()
    ward.rig.advance(0)
    assert ward.is_held() and not ward.is_found()


def test_a_revoke_that_was_released_before_it_reached_the_chain_does_not_hold_again(ward):
    revocation = ward.tell(ward.revocation())
    ward.release()
    ward.relay(revocation)
    ward.rig.advance(0)
    assert ward.holds_at_each_keeper() == [0] * 5


def test_an_erase_that_only_reached_the_chain_is_reported_as_the_guardians(ward):
    ward.relay(ward.erasure())
    ward.rig.advance(0)
    assert [(a.action, a.guardian) for a in ward.withdrawals().guardian_actions] == [
        ("erased", ward.guardian.address)
    ]


@pytest.mark.parametrize(("claimed", "holds"), [("genuine", 1), ("forged", 0), ("stranger's", 0)])
def test_a_call_inside_another_counts_only_with_a_guardians_signature(ward, monkeypatch, claimed, holds):
    genuine = ward.revocation()
    inside = {
        "genuine": genuine,
        "forged": genuine.model_copy(update={"signature": ward.account.sign(genuine.message)}),
        "stranger's": ward.revocation(ward.driver.holder()),
    }[claimed]
    ward.relay(genuine)
    wrapped = bytes(range(37)) + ward.client.ledger.revoke_call(inside).data + bytes(5)
    monkeypatch.setattr(Rpc, "calldata", lambda *_: wrapped)
    ward.rig.advance(0)
    assert ward.holds_at_each_keeper() == [holds] * 5


def test_no_calldata_can_stop_a_keeper_from_following(early):
    identities, revocation = early.client.ledger.identities, early.revocation()
    call = early.client.ledger.revoke_call(revocation).data

    @given(st.integers(68, len(call)), st.binary(max_size=32), st.integers(68, len(call)))
    def damaged(position, replacement, length):
        calldata = (call[:position] + replacement + call[position + len(replacement) :])[:length]
        found = identities.find_call(calldata, "revoke", early.id, early.verifier)
        assert found is None or found[0][:2] == (early.id, early.verifier)

    damaged()


def test_a_keeper_that_missed_a_release_learns_it_from_more_peers_than_may_lie(ward):
    ward.tell(ward.revocation())
    renewed = ward.another()
    ward.grant()
    with ward.rig.keepers_down(0):
        ward.release()
    with ward.rig.keepers_down(2, 3, 4):
        ward.rig.advance(ASK_PEERS_SECONDS)
    assert ward.holds_at_each_keeper() == [1, 0, 0, 0, 0]
    ward.grant()
    ward.rig.advance(ASK_PEERS_SECONDS)
    assert [one.report_of(0).revoked for one in (ward, renewed)] == [{ward.verifier: 2}, {ward.verifier: 1}]
    with ward.rig.keepers_down(4):
        assert ward.is_found()
    assert not ward.is_held()


@pytest.mark.parametrize("claimed", [0, 99])
def test_a_peer_who_lies_about_a_release_neither_saves_a_thiefs_grant_nor_bars_later_ones(ward, claimed):
    ward.tell(ward.revocation())
    ward.grant()
    with ward.rig.keepers_down(0):
        ward.release()
    with ward.rig.keepers[1].context.database.connection() as connection:
        connection.run("UPDATE revocations SET nonce = :n WHERE enrollment = :id", n=claimed, id=ward.id)
    with ward.rig.keepers_down(3, 4):
        ward.rig.advance(ASK_PEERS_SECONDS)
    assert ward.holds_at_each_keeper() == [0] * 5 and ward.report_of(0).revoked == {ward.verifier: 2}


def test_a_release_is_not_adopted_from_peers_who_fall_silent_before_saying_what_it_revoked(ward, monkeypatch):
    ward.tell(ward.revocation())
    with ward.rig.keepers_down(0):
        ward.release()
    ask = ReleaseFollower._ask

    def falling_silent(follower, committee, enrollments):
        reports = ask(follower, committee, enrollments)
        return reports[:1] if enrollments == [ward.id, ward.id] else reports

    monkeypatch.setattr(ReleaseFollower, "_ask", falling_silent)
    ward.rig.advance(ASK_PEERS_SECONDS)
    assert ward.holds_at_each_keeper() == [1, 0, 0, 0, 0]
