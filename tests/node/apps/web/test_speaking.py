"""The microphone and the phrase, in Chromium."""

import numpy as np
from playwright.sync_api import expect

from testkit import spoken_digits
from tests.node.apps.browser import PATIENCE, wav
from voxseal_biometrics.audio import RATE, load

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


def test_an_expired_phrase_is_replaced_at_no_cost(person, site):
    person.context.clock.install()
    person.open()
    person.enroll()
    person.context.clock.fast_forward("05:01")
    person.is_told("Those digits expired. Your new digits are")
    site.rig.advance(301, jobs=False)
    person.say("12")
    person.is_told("does not count against you. Your new digits are")
    person.say()
    person.is_told("You are signed in")
    expect(person.page.locator(".receipts li")).to_have_count(1, timeout=PATIENCE)


def test_the_page_never_records_its_own_voice_nor_waits_on_a_muted_microphone(person):
    person.page.add_init_script(LOUDSPEAKER_INTO_MICROPHONE)
    person.open()
    person.enroll()
    person.press("Repeat after me")
    expect(person.page.locator(".hint")).to_have_text("Recording: speak now", timeout=PATIENCE)
    person.audit()
    # To the page this is a muted microphone, for which it must not wait for ever.
    person.is_warned("Nothing was heard. Check that the microphone is not muted.")
    person.is_warned("does not count against you")


def test_a_bad_recording_is_explained(person, site):
    person.agree()
    speech = load(spoken_digits.enrollment_clips(person.speaker)[0])[: 3 * RATE]

    person.into_microphone(np.clip(speech * 100, -1, 1))
    person.press("Record")
    expect(person.page.locator(".hint")).to_contain_text("too loud", timeout=PATIENCE)
    assert int(person.page.get_by_role("meter").get_attribute("aria-valuenow")) > 50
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
    enrollment = person.open_other_ways()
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


def test_the_failure_that_locks_says_so_with_the_other_ways_in(person):
    person.open()
    person.enroll()

    for _ in range(4):
        person.say("12")
        person.is_warned("Your new digits are")
        assert "locked for" not in person.text()
    person.say("12")
    person.is_warned("locked for 1 minute. To sign in another way, choose “I can't speak right now")


def test_a_recording_can_be_discarded_unsent(person):
    person.open()
    person.enroll()
    sent = []
    person.page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    person.into_microphone(load(spoken_digits.say(person.speaker, "12")))
    person.press("Record")
    expect(person.page.locator(".hint")).to_contain_text("good level", timeout=PATIENCE)
    person.audit()
    person.page.keyboard.press("Escape")
    person.is_told("Nothing was sent")
    assert sent == []
