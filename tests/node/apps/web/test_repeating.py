"""“Repeat after me”, in Chromium, with someone who answers each digit that the page says aloud."""

from base64 import b64encode
from itertools import count

import numpy as np
from playwright.sync_api import expect

from testkit import spoken_digits
from testkit.environment import SPEECH
from testkit.processes import eventually
from testkit.spoken_digits import stammered
from tests.node.apps.browser import PATIENCE, wav
from voxseal_biometrics.audio import RATE, load

ROOM = """
    const start = AudioBufferSourceNode.prototype.start;
    let context, room;
    async function play(file, loop) {
      const bytes = Uint8Array.from(atob(file), (letter) => letter.charCodeAt(0));
      const source = new AudioBufferSourceNode(context, { buffer: await context.decodeAudioData(bytes.buffer), loop });
      source.connect(room);
      start.call(source);
    }
    navigator.mediaDevices.getUserMedia = async () => {
      if (!context) {
        room = (context = new AudioContext()).createMediaStreamDestination();
        await play(await roomNoise(), true);
      }
      return room.stream.clone();
    };
    AudioBufferSourceNode.prototype.start = function (when, digit, seconds) {
      this.addEventListener("ended", async () => {
        const file = await answerTo(digit);
        while (document.querySelector(".hint")?.textContent === "Listen") await new Promise((r) => setTimeout(r, 20));
        if (file) await play(file, false);
      });
      start.call(this, when, digit, seconds);
    };
"""


class Speaker:
    """`manners` gives, for the nth digit that is heard, what to do with the word instead of saying it plainly."""

    def __init__(self, person, manners, noise=0.001):
        self.person, self.manners, self.heard, self.takes = person, manners, [], count()
        rain = load(SPEECH / "noise" / "rain-21189.flac")
        person.page.expose_function("roomNoise", lambda: b64encode(wav(rain * noise / rain.std())).decode())
        person.page.expose_function("answerTo", self._answer)
        person.page.add_init_script(ROOM)
        person.open()
        person.enroll()

    def _answer(self, digit):
        manner = self.manners.get(len(self.heard), lambda word: word)
        self.heard.append(digit)
        word = load(spoken_digits.say(self.person.speaker, str(digit), take=next(self.takes)))
        answer = manner(word * 0.7 / np.abs(word).max())
        return None if answer is None else b64encode(wav(answer)).decode()

    def is_asked_for(self, place):
        expect(self.person.page.locator(".phrase span").nth(place)).to_have_class("now", timeout=PATIENCE)


def after(*sounds, pause):
    return lambda word: spoken_digits.joined([*sounds, word], pause)


def signs_in_at_the_first_attempt(person):
    person.is_told("You are signed in. We checked your key, voice and phrase.")
    expect(person.page.locator(".receipts li")).to_have_count(1, timeout=PATIENCE)


def test_a_sneeze_another_word_and_a_stammer_are_not_taken_for_the_answer(person):
    sneeze = load(SPEECH / "noise" / "person-sneeze-54505.flac")
    sneeze = sneeze[max(0, np.abs(sneeze).argmax() - RATE // 4) :][: RATE // 2]
    filler = load(SPEECH / "words" / "sc4fd1443e" / "yes_0.flac")
    Speaker(person, {0: after(sneeze, pause=0.9), 1: after(filler, pause=0.7), 2: stammered, 3: stammered})
    assert "You have 5 minutes for them all" in person.text()
    person.press("Repeat after me")
    signs_in_at_the_first_attempt(person)


def test_steady_noise_does_not_stall_it(person):
    Speaker(person, {}, noise=0.035)
    person.press("Repeat after me")
    signs_in_at_the_first_attempt(person)


def test_it_survives_a_stop_a_digit_said_again_and_an_outage_and_none_costs_an_attempt(person):
    speaker = Speaker(person, {1: lambda _: None})
    person.press("Repeat after me")
    speaker.is_asked_for(1)
    person.page.keyboard.press("Enter")
    person.is_told("has stopped, and 1 of 6 digits are kept. That does not count against you.")
    assert person.text(":focus") == "Carry on"

    speaker.manners.clear()
    person.page.route("**/web/answers", lambda route: route.abort(), times=1)
    person.press("Say the last digit again")
    speaker.is_asked_for(0)
    person.is_warned("cannot be reached")
    person.press("Carry on")
    signs_in_at_the_first_attempt(person)


def test_a_round_has_all_of_its_announced_time_and_no_more(person):
    person.context.clock.install()
    speaker = Speaker(person, dict.fromkeys(range(9), lambda _: None))
    person.context.clock.fast_forward("04:00")
    person.press("Repeat after me")
    # A jump of the clock would time out the download of the digits.
    eventually(lambda: person.page.wait_for_timeout(20) or speaker.heard)
    person.context.clock.fast_forward("04:00")
    expect(person.page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    person.context.clock.fast_forward("01:01")
    person.is_told("Those digits expired, which does not count against you. Your new digits are")
