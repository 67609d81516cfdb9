"""Signing in to an application, in Chromium. The service guide's test does it through openid-client."""

from testkit.site import Application, Holder, Visitor, answer_in
from tests.node.apps.browser import MARKUP


def test_someone_who_recovers_and_is_then_warned_of_expiry_and_renews_keeps_their_subject(
    person, site, alice
):
    site.command("openid", "configure", "--enrollment-days", "10")
    application, lost = Application(site, name=MARKUP, callback=f"{site.url}/healthz"), Visitor(site)
    lost.speak(Holder(site, alice)).raise_for_status()
    subject = lost.claims(application)["sub"]

    person.open(f"/authorize?{application.request()}")
    person.sees("Sign in with your voice")
    assert f"To continue to {MARKUP}" in person.text()
    person.press("Use a recovery code")
    person.sees("Get your account back")
    person.type("Recovery code", "not the code")
    person.press("Continue")
    person.is_warned("This code is mistyped")
    person.type("Recovery code", site.code("recover", subject).lower())
    person.press("Continue")
    person.sees("Before you record")
    person.enroll(outcome="Your account is back")
    person.say()
    person.sees("You are signed in")
    assert "Your enrollment expires on" in person.text()

    def claims():
        person.page.wait_for_url("**/healthz?*")
        return application.claims(answer_in(person.page.url)["code"])

    person.press(f"Continue to {MARKUP}")
    before = claims()
    site.reset_options()
    person.open()
    person.sees("Your voice")
    assert "Your enrollment expires on" in person.text()
    person.press("Renew now")
    person.sees("Before you record")
    person.press("I agree")
    person.upload_enrollment()
    person.sees("Confirm that it is still you")
    person.say()
    person.sees("Your voice is renewed")

    person.open(f"/authorize?{application.request()}")
    person.sees("Sign in with your voice")
    person.say()
    after = claims()
    assert before["sub"] == after["sub"] == subject
    assert (before["renewal_due"], after["renewal_due"]) == (True, False)


def test_a_request_can_be_declined_and_a_bad_one_is_explained(person, site):
    application = Application(site, callback=f"{site.url}/healthz")
    person.open(f"/authorize?{application.request(redirect_uri='https://elsewhere.example/')}")
    person.is_warned("Redirect URI is not supported")
    person.page.goto(f"{site.url.replace('127.0.0.1', 'localhost')}/authorize?{application.request()}")
    person.page.wait_for_url(f"{site.url}/authorize?*")
    person.sees("Sign in with your voice")
    person.press("Cancel and go back")
    person.page.wait_for_url("**/healthz?error=access_denied*")
