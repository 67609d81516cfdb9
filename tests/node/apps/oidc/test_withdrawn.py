"""Codes and sessions check no voice, and still yield to what only the keepers know."""

import pytest

from testkit.driver import FREE_SPEECH
from testkit.site import Visitor
from voxseal_node.protocol.consent import Erase, Erasure, Revocation, Revoke
from voxseal_node.protocol.withdrawals import HELD
from voxseal_node.transport import endpoints


@pytest.fixture
def saved(site, visitor):
    site.command("openid", "configure", "--alternative", "saved-code", "--alternative", "service-code")
    yield visitor.post("saved-codes").json()["codes"][0]
    site.reset_options()


def withdraw_at_keepers(site, signer, holder, endpoint):
    driver, fields = site.driver, {"enrollment": holder.enrollment, "deadline": site.rig.clock() + 600}
    if endpoint is endpoints.ERASE:
        kind, message = Erasure, Erase(**fields)
    else:
        kind, message = Revocation, Revoke(**fields, verifier=driver.key.address, nonce=1)
    signed = kind(message=message, signer=signer.address, signature=signer.sign(message))
    driver.client.keepers.require_most(driver.committee, endpoint, signed)


def test_the_key_a_new_grant_and_a_code_do_not_get_past_a_hold(site, holder, saved):
    client, verifier, guardian = site.driver.client, site.driver.key.address, site.driver.holder()
    client.appoint(holder.key, holder.enrollment, guardian.address, 0, verifier)
    issued, thief = site.code("admit", holder.enrollment), Visitor(site)
    withdraw_at_keepers(site, guardian, holder, endpoints.REVOKE)
    client.grant(holder.key, holder.enrollment, verifier, FREE_SPEECH, client.now() + 9999)
    assert [thief.type_code(holder, code).json().get("message") for code in (saved, issued)] == [HELD] * 2

    client.keepers.release_holds(
        site.driver.committee, holder.enrollment, verifier, guardian.address, guardian.sign
    )
    assert "revoked" in thief.type_code(holder, saved).json()["message"]
    holder.regrant()
    assert Visitor(site).type_code(holder, saved).json()["accepted"]


@pytest.mark.parametrize(("endpoint", "reason"), [(endpoints.REVOKE, "revoked"), (endpoints.ERASE, "erased")])
def test_a_withdrawal_that_nobody_relayed_ends_the_session_and_refuses_a_code(
    site, application, holder, visitor, saved, endpoint, reason
):
    assert visitor.authorize(application.request())["code"]
    withdraw_at_keepers(site, holder.key, holder, endpoint)
    assert visitor.authorize(application.request()) is None and visitor.context()["session"] is None
    assert reason in visitor.type_code(holder, saved).json()["message"]


def test_a_new_grant_does_not_carry_a_session_past_a_revoke_that_nobody_relayed(site, holder, visitor):
    ticket = visitor.context()["session"]["ticket"]
    withdraw_at_keepers(site, holder.key, holder, endpoints.REVOKE)
    holder.regrant(identify=True)
    assert visitor.post("keep-session", ticket=ticket).status_code == 403
    assert visitor.context()["session"] is None


def test_while_keepers_are_down_only_the_services_own_code_gets_anyone_in(
    site, application, holder, visitor, saved
):
    admitted = Visitor(site)
    with site.rig.keepers_down(0):
        assert visitor.authorize(application.request())["code"]
    with site.rig.keepers_down(0, 1):
        assert visitor.authorize(application.request()) is None
        assert "ask the service for a code" in admitted.type_code(holder, saved).json()["message"]
        assert admitted.type_code(holder, site.code("admit", holder.enrollment)).json()["accepted"]
        assert admitted.authorize(application.request())["code"]
    assert visitor.authorize(application.request())["code"]
    assert Visitor(site).type_code(holder, saved).json()["accepted"]

    withdraw_at_keepers(site, holder.key, holder, endpoints.REVOKE)
    assert admitted.authorize(application.request()) is None
