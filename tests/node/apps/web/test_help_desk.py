"""Someone who needs the help desk before they have ever signed in, in Chromium."""

from testkit.site import Application, answer_in


def test_someone_who_cannot_speak_at_their_first_sign_in_is_admitted(site, person):
    application = Application(site, callback=f"{site.url}/healthz")
    person.open(f"/authorize?{application.request()}")
    person.enroll()
    reference = person.open_other_ways()
    assert person.copy("Copy my reference") == reference and len(reference) == 19
    person.type("One-time code", site.code("admit", reference))
    person.press("Sign in without my voice")
    person.sees("You are signed in")
    person.press("Continue to Library")
    person.page.wait_for_url("**/healthz?*")

    claims = application.claims(answer_in(person.page.url)["code"])
    last = site.command("accounts", "history", claims["sub"])["events"][-1]
    assert (last["event"], last["approver"], claims["voice_checked"]) == (
        "signed in without voice",
        "support",
        False,
    )


def test_someone_whose_first_enrollment_is_of_no_use_recovers(site, person):
    person.open()
    person.enroll()
    reference = person.open_other_ways()
    person.press("Use a recovery code")
    person.sees("Get your account back")
    person.enter_recovery_code(site.code("recover", reference))
    person.sees("Before you record")
    person.enroll(outcome="Your account is back")
    person.say()
    person.is_told("You are signed in")

    events = site.command("accounts", "history", reference)["events"]
    assert [(event["event"], event["approver"]) for event in events] == [
        (name, "support") for name in ("created", "recovery code issued", "recovered")
    ]
