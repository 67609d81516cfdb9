"""The page while its verifier is down or silent, in Chromium."""

from fastapi import Response
from fastapi.staticfiles import StaticFiles
from playwright.sync_api import expect

from tests.node.apps.browser import PATIENCE

UNREACHABLE = "The service cannot be reached. Check your connection, and try again."


def test_pressing_record_during_an_outage_breaks_nothing(person, monkeypatch):
    person.open()
    person.enroll()

    async def bad_gateway(*_):
        return Response("<h1>Bad Gateway</h1>", 502)

    # At the server, because Playwright cannot intercept what an audio worklet loads.
    with monkeypatch.context() as outage:
        outage.setattr(StaticFiles, "get_response", bad_gateway)
        for button in ("Record", "Hear the digits"):
            person.press(button)
            person.is_warned(UNREACHABLE)
    person.say()
    person.is_told("You are signed in")


def test_a_request_with_no_answer_freezes_nothing(person):
    person.context.clock.install()
    person.open()
    person.enroll()
    person.page.route("**/digits/*", lambda _: None)
    with person.page.expect_request("**/digits/*"):
        person.press("Hear the digits")
    person.context.clock.fast_forward("00:31")
    person.is_warned(UNREACHABLE)

    person.page.route("**/web/begin", lambda _: None, times=1)
    with person.page.expect_request("**/web/begin"):
        person.into_microphone([0.0])
        person.press("Repeat after me")
    person.page.keyboard.press("Enter")
    person.is_told("has stopped")

    person.page.route("**/web/voice", lambda _: None)
    with person.page.expect_request("**/web/voice"):
        person.say("12")
    person.page.get_by_role("button", name="I can't speak right now").press("Enter")
    person.sees("Other ways to sign in")
    person.is_warned("may or may not go through")
    person.page.go_back()
    person.sees("Sign in with your voice")
    expect(person.page.locator(".phrase span")).to_have_count(6, timeout=PATIENCE)


def test_a_proxys_error_page_is_never_shown(person):
    person.open()
    person.enroll()
    person.page.route("**/web/*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    person.into_microphone([0.0])
    person.press("Repeat after me")
    person.is_warned(UNREACHABLE)
