"""A person's own page, in Chromium. tests/node/apps/browser.py says what is checked at every step."""

import json

import numpy as np
from eth_account import Account
from eth_account.messages import encode_defunct

from testkit import spoken_digits
from testkit.driver import unit_vector
from testkit.site import running_site
from tests.node.apps.browser import MARKUP, Person
from voxseal_node.holder.terms import DAY

ETHEREUM_WALLET = """
    const provider = { request: ({ method, params }) => ethereumRequest(method, params) };
    const detail = { info: { rdns: "example.wallet", name: "Example Wallet" }, provider };
    const announce = () => dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail }));
    addEventListener("eip6963:requestProvider", announce);
"""


def test_a_person_audits_backs_up_withdraws_and_erases(person, site):
    site.command("openid", "configure", "--alternative", "saved-code", "--help-text", MARKUP)
    person.open()
    person.enroll()
    assert person.text("#help") == MARKUP
    person.say(speaker="fslucas")
    person.is_warned("did not sound enough like you")
    person.say()
    person.is_told("You are signed in. We checked your key, voice and phrase.")

    def proved_receipts():
        person.refresh_receipts()
        person.is_told("up to date")
        shown = person.page.locator(".receipts li").all_inner_texts()
        return all("Proved" in receipt for receipt in shown) and shown

    accepted, refused = site.rig.until(proved_receipts)
    assert "Accepted" in accepted and "Example Service" in accepted and "did not match" in refused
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
    assert person.copy("Copy them").split() == codes
    person.press("Done")
    person.sees("Your voice")
    backup = person.back_up()
    person.press("Remove keys")
    person.sees("Remove the keys from this browser?")
    person.press("Yes, remove them")

    person.restore(backup)
    person.is_told("Your key is restored")
    person.press("Sign in")
    person.sees("Sign in with your voice")
    enrollment = person.enrollment()["id"]
    person.open_other_ways()
    person.type("One-time code", codes[0])
    person.press("Sign in without my voice")
    person.is_told("No voice was checked.")

    def allow_searching():
        assert "May not search for your voice" in person.text()
        person.allow_searching()
        assert "May also search for your voice" in person.text()

    allow_searching()
    own = site.model.embed(spoken_digits.enrollment_clips(person.speaker)[0])
    for probe in (own, unit_vector(1, len(own)), unit_vector(2, len(own))):
        site.driver.search(probe)
    person.press("Stop searching")
    person.is_told("can no longer search for your voice")
    strangers, found = site.rig.until(proved_receipts)[:2]
    assert "you were not named" in strangers and "who was speaking in 2 recordings" in strangers
    assert "Search: you were named" in found

    allow_searching()
    person.press("Revoke consent")
    person.is_told("can no longer check your voice")
    assert site.driver.client.ledger.consent(enrollment, site.driver.key.address).revoked
    person.press("Grant consent")
    person.is_told("may check your voice again")
    assert "May not search for your voice" in person.text()

    person.press("Erase my voice")
    person.sees("Erase your voice?")
    person.press("Yes, erase it")
    person.is_told("Your voice is erased")
    assert site.driver.client.ledger.enrollment(enrollment).erased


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


def test_a_cancelled_renewal_leaves_the_old_enrollment_which_later_expires(chromium, campplus, tmp_path):
    with running_site(tmp_path, campplus) as site:
        person = Person(chromium, site)
        before = person.enroll_and_manage()["id"]
        person.press("Renew now")
        person.sees("Before you record")
        person.press("I agree")
        person.upload_enrollment()
        person.sees("Confirm that it is still you")
        person.press("Cancel")
        person.sees("Your voice")
        ledger, committees = site.driver.client.ledger, {site.driver.committee.id}
        assert [id_ for id_, _ in ledger.live_enrollments(committees, 0)] == [before]

        site.rig.advance(366 * DAY, jobs=False)
        person.open()
        person.sees("Your voice")
        assert "Your enrollment expired" in person.text()
        person.leave()
