"""Who gets an account, through the endpoints that the page uses."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testkit.site import Holder, Visitor
from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.oidc import accounts, codes
from voxseal_node.apps.oidc.sessions import WITHOUT_VOICE, acr_of
from voxseal_node.apps.web.signin import RECENT_SECONDS
from voxseal_node.protocol.wire import ZERO_HASH


def events(site, subject):
    return [
        (event["event"], event["approver"])
        for event in site.command("accounts", "history", subject)["events"]
    ]


def refusal(response):
    assert response.status_code in (403, 422), response.text
    return response.json()["message"]


def test_a_thief_with_the_key_gets_another_account_for_their_own_voice(
    site, application, holder, visitor, mallory
):
    thief, theirs = Visitor(site), Holder(site, mallory, key=holder.key)
    assert thief.speak(holder, audio=mallory.probes[-1]).json()["outcome"] == "rejected"
    assert not thief.speak(holder, audio=mallory.probes[-2], successor=theirs.enrollment).json()["accepted"]
    assert thief.context()["session"] is None

    assert thief.speak(theirs).json()["accepted"]
    assert thief.claims(application)["sub"] != visitor.claims(application)["sub"]


def test_an_attempt_serves_only_the_browser_request_and_purpose_that_it_was_signed_for(
    site, application, holder, alice
):
    visitor, request = Visitor(site), application.request()
    voice, successor = holder.attempt(visitor.action(request)), Holder(site, alice, key=holder.key).enrollment

    assert "another browser" in refusal(Visitor(site).post("voice", request=request, voice=voice))
    assert "another browser" in refusal(visitor.post("voice", request=application.request(), voice=voice))
    assert "another browser" in refusal(
        visitor.post("voice", request=request, successor=successor, voice=voice)
    )
    assert visitor.post("voice", request=request, voice=voice).json()["accepted"]


def test_a_stranger_without_the_key_cannot_lock_anyone_out(site, holder, mallory):
    stranger = Visitor(site)
    for _ in range(6):
        voice = holder.attempt(stranger.action(), mallory.probes[0], key=site.driver.holder())
        assert stranger.post("voice", voice=voice).status_code == 403
        assert stranger.post("voice", voice=voice | {"holder_signature": None}).status_code == 403
    assert Visitor(site).speak(holder).json()["accepted"]


def test_the_old_voice_renews_an_account_which_moves_at_the_next_sign_in(
    site, application, holder, visitor, alice
):
    subject, renewed = visitor.claims(application)["sub"], Holder(site, alice, key=holder.key)
    assert visitor.speak(holder, successor=renewed.enrollment).json()["accepted"]
    assert visitor.claims(application)["sub"] == subject

    later = Visitor(site)
    later.speak(renewed, audio=holder.probes.pop(0))
    assert later.claims(application)["sub"] == subject
    assert visitor.authorize(application.request()) is None
    assert "replaced" in refusal(visitor.speak(holder))
    assert [name for name, _ in events(site, subject)] == ["created", "renewal approved by voice", "renewed"]


def test_a_service_lists_its_checks_of_one_person_across_a_renewal(
    site, application, holder, visitor, alice, mallory, tmp_path
):
    subject, renewed = visitor.claims(application)["sub"], Holder(site, alice, key=holder.key)
    visitor.speak(holder, successor=renewed.enrollment).raise_for_status()
    Visitor(site).speak(renewed, audio=mallory.probes[0]).raise_for_status()
    Visitor(site).speak(Holder(site, mallory)).raise_for_status()
    site.rig.quiet()

    audit = ["verifier", "audit", str(site.folder), "--network", str(site.rig.network_file), "--subject"]
    assert sorted(
        (row["outcome"], row["enrollment"]) for row in site.command(*audit, subject)["receipts"]
    ) == [
        *[("accepted", holder.enrollment)] * 2,
        ("rejected", renewed.enrollment),
    ]
    assert site.run(*audit, "").exit_code == 2
    assert "everyone's" in site.run(*audit, subject, "--export", str(tmp_path / "theirs.json")).output


def test_a_forgotten_account_leaves_no_row_and_never_comes_back(site, application, holder, visitor, mallory):
    subject, other = visitor.claims(application)["sub"], Visitor(site)
    other.speak(Holder(site, mallory))
    theirs, database = other.claims(application)["sub"], site.rig.verifier.context.database
    site.code("admit", subject)
    with database.connection() as connection:
        account = accounts.find(connection, subject)

    assert site.run("accounts", "forget", subject).exit_code == 2
    site.command("accounts", "forget", subject, "--yes")

    with closing(sqlite3.connect(site.folder / "verifier.sqlite")) as stored:
        assert account.id not in "".join(stored.iterdump())
    assert visitor.authorize(application.request()) is None
    assert visitor.speak(holder).json()["accepted"] and visitor.claims(application)["sub"] != subject
    assert other.claims(application)["sub"] == theirs


def test_nobody_can_hand_their_account_to_a_strangers_enrollment(site, holder, visitor, mallory):
    assert "same key" in refusal(visitor.speak(holder, successor=Holder(site, mallory).enrollment))


def test_an_enrollment_cannot_succeed_two_accounts(site, holder, visitor, alice, mallory):
    renewed, theirs = Holder(site, alice, key=holder.key), Holder(site, mallory, key=holder.key)
    visitor.speak(holder, successor=renewed.enrollment).raise_for_status()
    for taken in (renewed, holder):
        assert "already belongs" in refusal(Visitor(site).speak(theirs, successor=taken.enrollment))


def test_a_recovery_code_moves_the_account_once_and_is_recorded(site, application, visitor, alice, mallory):
    subject = visitor.claims(application)["sub"]
    code, token = (
        site.code("recover", subject),
        application.exchange(visitor.authorize(application.request())["code"]),
    )
    spare, returning, new = site.code("admit", subject), Visitor(site), Holder(site, alice)

    assert not returning.speak(new, audio=mallory.probes[0], recovery_code=code).json()["accepted"]
    assert "mistyped" in refusal(returning.speak(new, recovery_code=spare))
    assert returning.speak(new, recovery_code=code).json()["accepted"]
    assert returning.claims(application)["sub"] == subject
    assert events(site, subject)[-1] == ("recovered", "support")

    assert "mistyped" in refusal(Visitor(site).speak(Holder(site, mallory), recovery_code=code))
    assert "mistyped" in refusal(returning.type_code(new, spare))
    assert visitor.authorize(application.request()) is None
    assert site.http.post("/userinfo", data={"access_token": token.json()["access_token"]}).status_code == 401


def test_the_alternative_takes_key_and_code_and_says_that_no_voice_was_checked(
    site, application, holder, visitor, mallory
):
    subject = visitor.claims(application)["sub"]
    code, silent, other = site.code("admit", subject), Visitor(site), Holder(site, mallory)

    assert "mistyped" in refusal(silent.type_code(holder, "0000-0000-0000"))
    assert "mistyped" in refusal(silent.type_code(other, code))
    assert "together with the key" in refusal(silent.type_code(holder, code, key=other.key))
    assert "another browser" in refusal(silent.type_code(holder, code, action=visitor.action()))
    assert "expired" in refusal(silent.type_code(holder, code, deadline=site.rig.clock() - 1))
    assert silent.type_code(holder, code).json()["factors"] == list(WITHOUT_VOICE)
    assert "mistyped" in refusal(silent.type_code(holder, code))

    claims = silent.claims(application)
    assert (claims["sub"], claims["voice_checked"]) == (subject, False)
    assert (claims["acr"], claims["amr"]) == ("urn:voxseal:acr:key-code", ["swk", "otp", "mfa"])
    assert events(site, subject)[-1] == ("signed in without voice", "support")


def test_an_application_can_insist_on_a_voice(site, application, holder, visitor):
    request = application.request(acr_values=acr_of(("key", "voice")))
    code = site.code("admit", holder.enrollment)
    assert "another kind of sign-in" in refusal(visitor.type_code(holder, code, request))
    visitor.type_code(holder, code).raise_for_status()
    assert visitor.authorize(request) is None


def test_an_erased_enrollment_cannot_sign_in_with_a_code(site, holder, visitor):
    code = site.code("admit", holder.enrollment)
    site.driver.client.erase(holder.key, holder.enrollment, site.driver.key.address)
    assert "erased" in refusal(visitor.type_code(holder, code))


def test_saved_codes_need_the_services_permission_and_a_recent_voice(site, holder, visitor):
    assert "does not accept" in refusal(visitor.post("saved-codes"))
    site.command("openid", "configure", "--alternative", "saved-code")
    try:
        saved, silent = visitor.post("saved-codes").json()["codes"], Visitor(site)
        silent.type_code(holder, saved[0]).raise_for_status()
        assert "needs a voice" in refusal(silent.post("saved-codes"))
        site.rig.advance(RECENT_SECONDS + 2, jobs=False)
        assert "needs a voice" in refusal(visitor.post("saved-codes"))
        assert site.run("accounts", "admit", holder.enrollment, "--by", "D", "--reason", "r").exit_code == 3
    finally:
        site.reset_options()
    assert "mistyped" in refusal(silent.type_code(holder, saved[1]))


def test_the_service_is_told_whose_enrollment_is_about_to_expire(site, application, visitor, mallory):
    visitor.claims(application)
    visitor.speak(Holder(site, mallory, days=10))
    claims = visitor.claims(application)
    assert claims["renewal_due"]
    assert [due["subject"] for due in site.command("accounts", "expiring", application.id)["expiring"]] == [
        claims["sub"]
    ]


def test_a_code_is_read_however_it_is_typed_until_it_expires(store):
    with store.database.transaction() as connection:
        account = accounts.find_or_create(connection, ZERO_HASH, 0, 0)
    issued = codes.issue(store, account.id, "saved-code")

    @settings(max_examples=25)
    @given(st.sampled_from(range(len(issued))), st.sampled_from(["", " ", "-", "\u2013"]), st.booleans())
    def typed(index, separator, lower):
        text = separator.join(issued[index].replace("-", "")).replace("0", "O").replace("1", "l")
        with store.database.connection() as connection:
            assert (
                codes.find(store, connection, text.lower() if lower else text, ("saved-code",)).account
                == account.id
            )

    typed()
    store.clock.now += codes.RULES["saved-code"].seconds + 1
    with store.database.connection() as connection, pytest.raises(NotAuthorisedError):
        codes.find(store, connection, issued[0], ("saved-code",))
