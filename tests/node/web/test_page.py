"""The page's journeys, in Chromium. tests/rigs/browser.py says what is checked at every step."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
from eth_account import Account
from eth_account.messages import encode_defunct
from playwright.sync_api import expect

from biometrics.audio import RATE, load
from tests import environment, spoken
from tests.rigs.browser import PATIENCE, Person, wav
from tests.rigs.site import Application, answer_in

PASSPHRASE = "correct horse battery"
MARKUP = "<img src=x onerror=alert(1)> & Sons"
LOUDSPEAKER_INTO_MICROPHONE = """
    const connect = AudioNode.prototype.connect;
    let room;
    AudioNode.prototype.connect = function (output) {
      if (output instanceof AudioDestinationNode) connect.call(this, room);
      return connect.call(this, output);
    };
    AudioContext = class extends AudioContext {
      constructor() { super(); room = this.createMediaStreamDestination(); }
    };
    navigator.mediaDevices.getUserMedia = async () => room.stream;
"""
ETHEREUM_WALLET = """
    const provider = { request: ({ method, params }) => ethereumRequest(method, params) };
    const detail = { info: { rdns: "example.wallet", name: "Example Wallet" }, provider };
    const announce = () => dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail }));
    addEventListener("eip6963:requestProvider", announce);
"""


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


def open_other_ways(person):
    person.press("I can't speak right now")
    person.sees("Other ways to sign in")
    return person.text("code")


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


def test_a_person_audits_backs_up_withdraws_and_erases(person, chromium, site):
    site.command("openid", "configure", "--alternative", "saved-code", "--help-text", MARKUP)
    person.open()
    person.enroll()
    assert person.text("#help") == MARKUP
    person.say(speaker="fslucas")
    person.is_warned("did not sound enough like you")
    person.say()
    person.is_told("You are signed in. We checked your key, voice and phrase.")

    def proved_receipts():
        person.press("Refresh")
        person.is_told("up to date")
        shown = person.page.locator(".receipts li").all_inner_texts()
        return all("Proved" in receipt for receipt in shown) and shown

    accepted, refused = site.rig.until(proved_receipts)
    assert "Accepted" in accepted and "embedded" in accepted and "did not match" in refused
    assert json.loads(person.download("Download the evidence"))["inquiries"]

    person.press("Get a credential")
    person.sees("Take this check with you")
    person.press("Show the QR code")
    person.sees("Scan this with your wallet")
    assert person.page.get_by_role("link").get_attribute("href").startswith("openid-credential-offer:")
    assert person.page.locator(".qr").evaluate("image => image.decode().then(() => image.naturalWidth)")
    person.press("Show my code")
    person.sees("Type this into your wallet")
    assert person.text(".script").isdigit() and not person.page.locator(".qr").count()
    person.press("Done")
    person.sees("Your voice")

    person.press("Get codes")
    person.sees("Codes for a day without your voice")
    person.press("Make new codes")
    person.sees("Save these codes")
    codes = person.download("Download them").decode().split()
    person.press("Done")
    person.sees("Your voice")
    person.press("Back up my key")
    person.sees("Back up your key")
    person.type("Passphrase", PASSPHRASE)
    person.type("The same again", PASSPHRASE)
    backup = person.download("Download the backup")
    person.is_told("Your backup is in your downloads")
    person.press("Remove keys")
    person.sees("Remove the keys from this browser?")
    person.press("Yes, remove them")

    person.sees("Sign in with your voice")
    person.press("Restore a backup")
    person.sees("Restore a backup")
    person.choose_files("Backup file", backup)
    person.type("Passphrase", PASSPHRASE)
    person.press("Restore my key")
    person.is_told("Your key is restored")
    person.press("Sign in")
    person.sees("Sign in with your voice")
    enrollment = open_other_ways(person)
    person.type("One-time code", codes[0])
    person.press("Sign in without my voice")
    person.is_told("No voice was checked.")

    person.press("Revoke consent")
    person.is_told("can no longer check your voice")
    assert site.insiders.client.ledger.consent(enrollment, site.insiders.key.address).revoked
    person.press("Grant consent")
    person.is_told("may check your voice again")

    guardian = Person(chromium, site)
    guardian.open()
    guardian.sees("Sign in with your voice")
    guardian.press("I am a guardian")
    guardian.sees("Act as a guardian")
    person.press("Choose a guardian")
    person.sees("Choose a guardian")
    person.type("Their address", guardian.text("code"))
    person.press("Name this guardian")
    person.is_told("Your guardian is named")
    guardian.type("Their enrollment number", enrollment)
    guardian.press("Continue")
    guardian.is_told("Their consent is revoked")
    guardian.leave()
    assert site.insiders.client.ledger.consent(enrollment, site.insiders.key.address).revoked

    person.press("Erase my voice")
    person.sees("Erase your voice?")
    person.press("Yes, erase it")
    person.is_told("Your voice is erased")
    assert site.insiders.client.ledger.enrollment(enrollment).erased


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


def test_an_expired_phrase_is_replaced_and_can_be_repeated_one_digit_at_a_time(person, site):
    person.context.clock.install()
    person.open()
    person.enroll()
    person.context.clock.fast_forward("05:01")
    person.is_told("Those digits expired. Your new digits are")
    site.rig.advance(301, chores=False)
    person.say("12")
    person.is_told("does not count against you. Your new digits are")

    words = [
        load(spoken.say(person.speaker, digit, take=place)) for place, digit in enumerate(person.digits())
    ]
    person.into_microphone(
        np.concatenate([np.zeros(RATE // 2), *(np.pad(word, (0, 2 * RATE)) for word in words)])
    )
    person.press("Repeat after me")
    person.is_told("You are signed in")
    expect(person.page.locator(".receipts li")).to_have_count(1, timeout=PATIENCE)


def test_the_page_never_records_its_own_voice(person):
    person.page.add_init_script(LOUDSPEAKER_INTO_MICROPHONE)
    person.open()
    person.enroll()
    person.press("Repeat after me")
    expect(person.page.locator(".hint")).to_have_text("Recording: speak now", timeout=PATIENCE)
    person.audit()
    person.page.wait_for_timeout(1500)
    person.page.keyboard.press("Enter")
    person.is_warned("Nothing was heard")


def test_a_bad_recording_is_explained(person, site):
    person.open()
    person.sees("Sign in with your voice")
    person.press("Set up my voice")
    person.sees("Before you record")
    person.press("I agree")
    person.sees("Recording 1 of 3")
    speech = load(spoken.enrollment_clips(person.speaker)[0])[: 3 * RATE]

    person.into_microphone(np.clip(speech * 100, -1, 1))
    person.press("Record")
    expect(person.page.locator(".hint")).to_contain_text("too loud", timeout=PATIENCE)
    assert person.page.get_by_role("meter").evaluate("meter => meter.value") > 0.5
    person.page.wait_for_timeout(2600)
    person.page.keyboard.press("Enter")
    person.is_warned("Move back from the microphone")

    person.press("Use audio files instead")
    person.choose_files("Recordings of you alone", wav(np.zeros(RATE)))
    person.press("Use these files")
    person.is_warned("silent")
    person.context.clear_permissions()
    person.press("Record")
    person.is_warned("The microphone is blocked")


def test_someone_whose_digits_are_not_understood_switches_to_free_speech(person, site):
    person.open()
    person.enroll()
    person.press("Say the digits in another language")
    person.press("Language", "ArrowDown")
    person.press("Use this language")
    person.is_told("Language changed")
    person.press("Hear the digits")
    enrollment = open_other_ways(person)
    person.press("My digits are never understood")
    person.sees("Switch to free speech")
    person.press("They have approved it")
    person.is_warned("approval")

    site.command(
        "verifier",
        "approve",
        str(site.folder),
        enrollment,
        "--free-speech",
        "--network",
        str(site.rig.network_file),
    )
    person.press("They have approved it")
    person.is_told("you can say anything")
    person.say("31415")
    person.is_told("You are signed in. We checked your key and voice.")


def test_an_ethereum_wallet_guards_the_key(person, site):
    wallet, asked = Account.create(), []

    def answer(method, parameters):
        asked.append(method)
        if method == "personal_sign":
            return wallet.sign_message(encode_defunct(hexstr=parameters[0])).signature.to_0x_hex()
        return {"eth_requestAccounts": [wallet.address], "eth_accounts": [wallet.address]}[method]

    person.context.expose_function("ethereumRequest", answer)
    person.context.add_init_script(ETHEREUM_WALLET)
    person.open()
    person.sees("Sign in with your voice")
    person.press("Set up my voice")
    person.sees("Before you record")
    person.press("More options")
    person.press("Make one in this browser", "ArrowDown")
    person.audit()
    person.enroll(free_speech=True)

    asked.clear()
    person.open()
    person.sees("Your voice")
    person.press("Sign in")
    person.sees("Sign in with your voice")
    person.say("2718")
    person.is_told("You are signed in")
    assert "personal_sign" in asked
    person.press("Switch person")
    person.sees("Sign in with your voice")
    person.press("Continue as Me")
    person.sees("Your voice")
    person.press("Ask me for digits again")
    person.is_told("You will be asked for digits again")


def test_nothing_is_stored_in_the_clear_and_motion_can_be_reduced(person):
    person.open()
    person.enroll()
    stored = person.page.evaluate("""async () => {
        const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
        const database = await done(indexedDB.open("voxseal"));
        const items = await done(database.transaction("items").objectStore("items").getAll());
        return items.map(({ key, sealed }) => [key.extractable, /seed/.test(new TextDecoder().decode(sealed))]) }""")
    assert stored and not np.any(stored)
    assert person.page.evaluate("localStorage.length + sessionStorage.length + document.cookie.length") == 0

    person.page.evaluate(
        "import('/static/view.js').then((view) => view.announce('Working', { working: true }))"
    )
    person.is_told("Working")
    assert person.page.evaluate("document.getAnimations().length") == 1
    person.page.emulate_media(reduced_motion="reduce")
    assert person.page.evaluate("document.getAnimations().length") == 0


def test_a_request_can_be_declined_and_a_bad_one_is_explained(person, site):
    application = Application(site, callback=f"{site.url}/healthz")
    person.open(f"/authorize?{application.request(redirect_uri='https://elsewhere.example/')}")
    person.is_warned("Redirect URI is not supported")
    person.page.goto(f"{site.url.replace('127.0.0.1', 'localhost')}/authorize?{application.request()}")
    person.page.wait_for_url(f"{site.url}/authorize?*")
    person.sees("Sign in with your voice")
    person.press("Cancel and go back")
    person.page.wait_for_url("**/healthz?error=access_denied*")


def test_the_api_reference_works_under_its_policy_and_runs_no_other_script(person):
    person.open("/docs")
    person.page.get_by_text("/v1/verifications").first.wait_for()
    assert person.faults == []
    person.page.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), { text: 'ran = true' }))"
    )
    assert person.page.evaluate("window.ran") is None
    person.page.wait_for_timeout(100)
    assert "Content Security Policy" in person.faults.pop()
