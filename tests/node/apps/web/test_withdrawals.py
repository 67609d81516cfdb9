"""When the page says that a voice is revoked, erased or not searched for, that is so for all of its enrollments."""

import re
from datetime import datetime

from testkit.site import Application
from voxseal_node.holder.terms import DAY
from voxseal_node.protocol.consent import SCOPE_IDENTIFY

FULL_DISK = """() => { const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (...parameters) {
        const request = put.apply(this, parameters);
        this.transaction.abort();
        return request } }"""


def live_enrollments(site, holder):
    found = site.driver.client.ledger.live_enrollments({site.driver.committee.id}, 0)
    return [enrollment for enrollment, owner in found if owner.lower() == holder.lower()]


def consent_of(site, enrollment):
    return site.driver.client.ledger.consent(enrollment["id"], site.driver.key.address)


def begin_renewal(person):
    person.press("Renew now")
    person.sees("Before you record")
    person.press("I agree")
    person.upload_enrollment()
    person.sees("Confirm that it is still you")


def open_guardians_screen(guardian):
    """Returns their address, as its Copy button gives it."""
    guardian.open()
    guardian.sees("Sign in with your voice")
    guardian.press("I am a guardian")
    guardian.sees("Act as a guardian")
    return guardian.copy("Copy my address")


def appoint(person, address):
    """Returns the reference for the guardian, as its Copy button gives it."""
    person.press("Choose a guardian")
    person.sees("Choose a guardian")
    reference = person.copy("Copy my reference")
    person.type("Their address", address)
    person.press("Name this guardian")
    person.is_told(f"Your guardian is named. Give them your reference, {reference}")
    return reference


def find_ward(guardian, given):
    guardian.type("Their reference", given)
    guardian.press("Find their voice")
    guardian.sees("Their voice")


def test_a_guardian_is_told_when_too_few_keepers_answered(person, another, site):
    guardian = another()
    person.enroll_and_manage()
    reference = appoint(person, open_guardians_screen(guardian))
    find_ward(guardian, reference)
    assert "Too few keepers" not in guardian.text()
    guardian.press("Back")
    guardian.sees("Act as a guardian")
    with site.rig.keepers_down(*range(5)):
        find_ward(guardian, reference)
    assert "Too few keepers answered" in guardian.text()


def test_a_guardian_and_an_old_backup_follow_a_renewal_and_an_abandoned_one_leaves_nothing(
    person, another, site
):
    guardian, second_browser = another(), another()
    first = person.enroll_and_manage()
    reference = appoint(person, open_guardians_screen(guardian))
    assert re.fullmatch(r"\d{4}(-\d{4}){3}", reference)
    person.allow_searching()
    backup = person.back_up()

    begin_renewal(person)
    person.say()
    person.sees("Your voice is renewed")
    person.manage()
    renewed = person.enrollment()
    assert renewed["id"] != first["id"] and consent_of(site, renewed).scope & SCOPE_IDENTIFY
    assert "Not saved yet" not in person.text()
    begin_renewal(person)
    person.manage()  # A reload, at "Confirm that it is still you".
    assert live_enrollments(site, first["holder"]) == [renewed["id"]]

    open_guardians_screen(second_browser)  # This gives the browser a key of its own.
    second_browser.open()
    second_browser.restore(backup)
    second_browser.is_told("Your key is restored, for Me")
    assert renewed["reference"] in second_browser.text() and "erased" not in second_browser.text()
    second_browser.press("Stop searching")
    second_browser.is_told("can no longer search for your voice")
    assert not consent_of(site, renewed).scope & SCOPE_IDENTIFY

    find_ward(guardian, first["id"])
    assert renewed["reference"] in guardian.text()
    guardian.press("Back")
    guardian.sees("Act as a guardian")
    find_ward(guardian, reference.replace("-", " "))
    guardian.press("Erase their voice")
    guardian.sees("Erase their voice?")
    guardian.press("Yes, erase it")
    guardian.is_told("Their voice is erased")
    assert live_enrollments(site, first["holder"]) == []

    person.manage()
    assert "This voice is erased" in person.text()
    assert re.search(r"Your guardian erased your voice on \d+ \w+ \d{4}, \d\d:\d\d", person.text())
    person.refresh_receipts()
    person.is_told("up to date")
    assert "to approve a renewal" in person.text(".receipts li")


def test_the_key_alone_cannot_undo_a_guardians_revoke(person, another, site):
    guardian = another()
    enrollment, address = person.enroll_and_manage(), open_guardians_screen(guardian)
    find_ward(guardian, enrollment["id"])
    assert "do not name you as guardian" in guardian.text() and "Erase their voice" not in guardian.text()
    guardian.press("Back")
    guardian.sees("Act as a guardian")
    reference = appoint(person, address)
    guardian.type("Their reference", reference[:-1] + str(9 - int(reference[-1])))
    guardian.press("Find their voice")
    guardian.is_warned("One of this reference's digits is wrong")
    find_ward(guardian, reference)
    guardian.press("Approve a new consent")
    guardian.is_told("There was nothing to approve")
    guardian.press("Revoke their consent")
    guardian.is_told("Their consent is revoked")

    # Whoever has the key dismisses the guardian, and tries to grant again.
    person.press("Choose a guardian")
    person.sees("Choose a guardian")
    person.press("Dismiss my guardian")
    person.is_told("Your former guardian can still act until")
    (until,) = re.findall(r"can still revoke or erase until (\d+ \w{3})\w? (\d{4})", person.text())
    assert (
        abs(datetime.strptime(" ".join(until), "%d %b %Y").timestamp() - site.rig.clock() - 7 * DAY) < 2 * DAY
    )
    assert "A former guardian revoked your consent for Example Service on" in person.text()
    assert "Revoked by a guardian" in person.text()
    person.press("Give my consent")
    person.is_warned("the guardian or the service must approve a new one")
    assert consent_of(site, enrollment).revoked

    guardian.press("Approve a new consent")
    guardian.is_told("Approved")
    person.press("Give my consent")
    person.is_told("may check your voice again")
    assert not consent_of(site, enrollment).revoked and "ask that guardian" not in person.text()

    with site.rig.keepers_down(0, 1):
        person.manage()
        assert "It may miss a withdrawal, or what a guardian did" in person.text()
        guardian.press("Revoke their consent")
        guardian.is_warned("too few keepers know that a guardian did it")


def test_a_withdrawal_needs_no_storage_and_one_that_is_cut_off_is_shown_and_can_be_finished(person, site):
    enrollment = person.enroll_and_manage()

    def revoke_without_a_relay():
        person.page.route("**/v1/relay/*", lambda route: route.abort())
        person.press("Revoke consent")
        person.is_warned("This page shows how things stand now")
        person.page.unroute("**/v1/relay/*")
        assert "The keepers refuse it" in person.text() and "Allowed" not in person.text()
        assert not consent_of(site, enrollment).revoked

    revoke_without_a_relay()
    person.press("Grant consent")
    person.is_told("may check your voice again")
    person.sign_in_by_code()
    assert person.subject_in(Application(site))

    person.page.evaluate(FULL_DISK)
    revoke_without_a_relay()
    person.press("Finish revoking")
    person.is_told("can no longer check your voice")
    assert consent_of(site, enrollment).revoked and "The keepers refuse it" not in person.text()

    person.page.route("**/v1/relay/*", lambda route: route.abort())
    person.press("Erase my voice")
    person.sees("Erase your voice?")
    person.press("Yes, erase it")
    person.is_warned("This page shows how things stand now")
    person.page.unroute("**/v1/relay/*")
    person.press("Finish erasing")
    person.is_told("Your voice is erased")
    assert live_enrollments(site, enrollment["holder"]) == []


def test_a_renewal_first_names_a_service_whose_account_cannot_move(person):
    person.enroll_and_manage()
    person.page.evaluate("import('/static/app.js').then(({ app }) => app.wallet.revoke(app.name))")
    person.press("Renew now")
    person.sees("Before you record")
    assert "Your consent has ended for Example Service, so an account there will not move" in person.text()


def test_a_guardians_backup_and_ones_own_can_share_a_browser(person, another, site):
    guardian, shared = another(), another()
    enrollment = person.enroll_and_manage()
    reference = appoint(person, open_guardians_screen(guardian))
    guardians_backup, own_backup = guardian.back_up(), person.back_up()

    shared.open()
    shared.restore(guardians_backup)
    shared.is_told("The backup's keys, such as a guardian's, are restored")
    shared.restore(own_backup)
    shared.is_told("Your key is restored, for Me")
    shared.press("Revoke consent")
    shared.is_told("can no longer check your voice")

    shared.press("Switch person")
    shared.sees("Sign in with your voice")
    open_guardians_screen(shared)
    find_ward(shared, reference)
    shared.press("Erase their voice")
    shared.sees("Erase their voice?")
    shared.page.route("**/v1/relay/*", lambda route: route.abort())
    shared.press("Yes, erase it")
    shared.is_warned("the chain was not")
    shared.page.unroute("**/v1/relay/*")
    open_guardians_screen(shared)
    find_ward(shared, reference)
    shared.press("Finish erasing")
    shared.is_told("Their voice is erased")
    assert "Finish erasing" not in shared.text()
    assert live_enrollments(site, enrollment["holder"]) == []
