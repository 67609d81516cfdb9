"""Signing in to an application, in Chromium."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

from biometrics.audio import RATE, load
from tests import environment, spoken
from tests.rigs.browser import MARKUP
from tests.rigs.site import Application, answer_in


@contextmanager
def relying_party(site):
    with socket.create_server(("127.0.0.1", 0)) as free:
        home = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    application = Application(site, name=MARKUP, callback=f"{home}/callback")
    settings = {
        "ISSUER": site.url,
        "CLIENT_ID": application.id,
        "CLIENT_SECRET": application.secret,
        "PORT": str(port),
    }
    script = environment.ROOT / "examples" / "openid" / "relying-party.mjs"
    with subprocess.Popen(
        ["node", script], env=os.environ | settings, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == f"ready {home}\n"
            yield home
        finally:
            process.terminate()


def arrives_at(person, home):
    person.page.wait_for_url(f"{home}/callback?*")
    return json.loads(person.text("pre"))


def test_openid_client_signs_someone_in_who_later_loses_their_key_and_recovers(person, site):
    with relying_party(site) as home:
        person.page.goto(home)
        person.sees("Sign in with your voice")
        assert f"To continue to {MARKUP}" in person.text()
        person.press("Set up my voice")
        person.sees("Before you record")
        person.press("I agree")
        for number, clip in enumerate(spoken.enrollment_clips(person.speaker), 1):
            person.sees(f"Recording {number} of 3")
            person.record((load(clip)[: 4 * RATE], RATE))
        person.sees("Your voice is set up")
        person.press("Sign in now")
        person.sees("Sign in with your voice")
        person.say()
        first = arrives_at(person, home)
        assert (first["acr"], first["amr"]) == ("urn:voxseal:acr:key-voice-phrase", ["swk", "vbm", "mfa"])

        wipe = {"origin": site.url, "storageTypes": "all"}
        person.context.new_cdp_session(person.page).send("Storage.clearDataForOrigin", wipe)
        person.page.goto(home)
        person.sees("Sign in with your voice")
        person.press("Use a recovery code")
        person.sees("Get your account back")
        person.type("Recovery code", "not the code")
        person.press("Continue")
        person.is_warned("This code is mistyped")
        person.type("Recovery code", site.code("recover", first["sub"]).lower())
        person.press("Continue")
        person.sees("Before you record")
        person.enroll()
        person.say()
        assert arrives_at(person, home)["sub"] == first["sub"]


def test_someone_who_is_warned_of_expiry_renews_and_keeps_their_subject(person, site):
    site.command("openid", "configure", "--enrollment-days", "10")
    application = Application(site, callback=f"{site.url}/healthz")
    person.open(f"/authorize?{application.request()}")
    person.enroll()
    person.say()
    person.sees("You are signed in")
    assert "Your enrollment expires on" in person.text()

    def claims():
        person.page.wait_for_url("**/healthz?*")
        return application.claims(answer_in(person.page.url)["code"])

    person.press("Continue to Library")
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
    assert (after["sub"], before["renewal_due"], after["renewal_due"]) == (before["sub"], True, False)


def test_a_request_can_be_declined_and_a_bad_one_is_explained(person, site):
    application = Application(site, callback=f"{site.url}/healthz")
    person.open(f"/authorize?{application.request(redirect_uri='https://elsewhere.example/')}")
    person.is_warned("Redirect URI is not supported")
    person.page.goto(f"{site.url.replace('127.0.0.1', 'localhost')}/authorize?{application.request()}")
    person.page.wait_for_url(f"{site.url}/authorize?*")
    person.sees("Sign in with your voice")
    person.press("Cancel and go back")
    person.page.wait_for_url("**/healthz?error=access_denied*")
