"""Getting an account back in Chromium: a code serves the person who entered it, whatever interrupts them."""

import pytest
from playwright.sync_api import expect

from testkit.site import Application, Holder, Visitor
from tests.node.apps.browser import PATIENCE


@pytest.fixture
def application(site):
    return Application(site)


def lost_account(site, application, voice):
    visitor = Visitor(site)
    visitor.speak(Holder(site, voice)).raise_for_status()
    return visitor.claims(application)["sub"]


def begin_recovery(person, code):
    person.sees("Sign in with your voice")
    person.press("Use a recovery code")
    person.sees("Get your account back")
    person.enter_recovery_code(code)
    person.sees("Before you record")


def test_a_reload_is_explained_and_the_next_persons_code_stays_theirs(
    person, site, application, alice, mallory
):
    first, second = (lost_account(site, application, voice) for voice in (alice, mallory))
    code, other_code = site.code("recover", first), site.code("recover", second)
    person.open()
    begin_recovery(person, code)
    assert "take over the account" in person.text()
    person.press("I agree")
    person.sees("Recording 1 of 3")

    person.page.reload()
    person.is_warned("Getting an account back was interrupted")
    assert person.page.get_by_label("Recovery code").input_value() == ""
    person.enter_recovery_code(code)
    person.sees("Before you record")
    person.enroll(outcome="Your account is back")

    person.press("Switch person")
    begin_recovery(person, other_code)
    person.press("Not now")
    person.sees("Sign in with your voice")
    person.press("Set up my voice")
    person.sees("Before you record")
    assert "This starts a new account" in person.text()
    person.press("Not now")
    person.sees("Sign in with your voice")

    person.press("Continue as Me")
    person.sees("Your voice")
    person.press("Sign in")
    person.sees("Sign in with your voice")
    person.say()
    person.is_told("You are signed in")
    assert person.subject_in(application) == first
    assert Visitor(site).post("recovery", code=other_code).is_success


def test_a_stale_code_is_called_stale_and_a_new_one_needs_the_voice_that_was_set_up(
    person, site, application, alice
):
    subject = lost_account(site, application, alice)
    person.open()
    begin_recovery(person, site.code("recover", subject))
    person.page.route("**/web/recover", lambda route: route.abort())
    person.press("I agree")
    person.upload_enrollment()
    person.is_warned("cannot be reached")

    code = site.code("recover", subject)
    person.page.unroute("**/web/recover")
    person.open(f"/authorize?{application.request()}")
    person.sees("Finish getting your account back")
    person.press("Get my account back")
    person.is_warned("Your recovery code no longer works")

    person.open()
    person.sees("Finish getting your account back")
    person.enter_recovery_code(code)
    person.sees("Confirm that this voice is yours")
    person.say(speaker="fslucas")
    person.is_warned("did not sound enough like you")
    person.say()
    person.is_told("Your account is back")
    assert person.subject_in(application) == subject
    expect(person.page.locator(".receipts li")).to_have_count(2, timeout=PATIENCE)
