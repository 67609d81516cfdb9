"""Which changes to a consent a session can be kept through."""

import pytest

from testkit.site import Visitor
from voxseal_node.apps.oidc.sessions import SESSION_SECONDS


def ticket_of(visitor):
    return visitor.context()["session"]["ticket"]


def test_a_session_is_kept_through_a_change_to_searching_only_in_the_browser_that_asks(
    site, application, holder, visitor
):
    other, before = Visitor(site), visitor.claims(application)
    other.speak(holder).raise_for_status()
    for identify in (True, False):
        ticket = ticket_of(visitor)
        holder.regrant(identify=identify)
        assert other.post("keep-session", ticket=ticket).status_code == 403
        visitor.post("keep-session", ticket=ticket).raise_for_status()

    after = visitor.claims(application)
    assert (after["sub"], after["auth_time"]) == (before["sub"], before["auth_time"])
    assert other.authorize(application.request()) is None


@pytest.mark.parametrize("change", [{"waivers": 0}, {"hourly_limit": 1}])
def test_a_stricter_consent_ends_the_session(application, holder, visitor, change):
    ticket = ticket_of(visitor)
    holder.regrant(**change)
    assert visitor.post("keep-session", ticket=ticket).status_code == 403
    assert visitor.authorize(application.request()) is None


def test_the_key_cannot_keep_a_session_through_a_revocation(site, application, holder, visitor):
    ticket = ticket_of(visitor)
    site.driver.revoke(holder.key, holder.enrollment)
    assert visitor.post("keep-session", ticket=ticket).status_code == 403
    holder.regrant()
    assert visitor.post("keep-session", ticket=ticket).status_code == 403
    assert visitor.authorize(application.request()) is None


def test_the_key_cannot_keep_a_session_whose_consent_expired(site, application, holder):
    client, visitor = site.driver.client, Visitor(site)
    consent = (holder.key, holder.enrollment, site.driver.key.address, holder.terms)
    client.grant(*consent, client.now() + SESSION_SECONDS // 4)
    visitor.speak(holder).raise_for_status()
    ticket = ticket_of(visitor)

    site.rig.advance(SESSION_SECONDS // 2, jobs=False)
    client.grant(*consent, client.now() + SESSION_SECONDS)
    assert visitor.post("keep-session", ticket=ticket).status_code == 403
    assert visitor.authorize(application.request()) is None


def test_the_page_learns_whose_session_is_only_paused(site, application, holder, visitor):
    with site.rig.keepers_down(0, 1):
        context = visitor.context()
    assert (context["session"], context["session_owner"]) == (None, holder.enrollment)
    assert "code" in visitor.authorize(application.request())
