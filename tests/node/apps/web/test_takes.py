"""An enrollment's recordings, in Chromium: each is checked as it is made, and a bad one costs only itself."""

from testkit import spoken_digits
from testkit.environment import SPEECH
from voxseal_biometrics.audio import RATE, load


def upload(person, *files):
    person.press("Use audio files instead")
    person.choose_files("Recordings of you alone", *files)
    person.press("Use these files")


def test_a_take_without_speech_is_refused_at_once_and_an_outage_loses_none(person):
    takes = [(load(clip)[: 3 * RATE], RATE) for clip in spoken_digits.enrollment_clips(person.speaker)]
    person.agree()
    person.record(takes[0])
    person.sees("Recording 2 of 3")
    person.record((load(SPEECH / "noise" / "rain-21189.flac")[: 3 * RATE], RATE))
    person.is_warned("Heard no speech")
    person.is_warned("Your other recording is kept")
    person.record(takes[1])
    person.sees("Recording 3 of 3")

    person.context.set_offline(True)
    person.record(takes[2])
    person.is_warned("heck your connection")
    person.context.set_offline(False)
    person.press("Use these recordings")
    person.sees("Your voice is set up")


def test_an_unreadable_file_and_someone_elses_are_named_and_the_rest_are_kept(person, alice):
    first, second, _ = spoken_digits.enrollment_clips(person.speaker)
    person.agree()
    upload(person, first, b"not a recording")
    person.is_warned("“file 2”: This device finds no sound")
    person.sees("Recording 2 of 3")

    upload(person, alice.enrollment[0].read_bytes(), second)
    person.is_warned(
        "“file 1”: This does not sound like the same person as the rest. Your other 2 recordings are kept"
    )
    person.press("Continue with the recordings that are kept")
    person.sees("Your voice is set up")
    person.press("Sign in now")
    person.sees("Sign in with your voice")
    person.say()
    person.is_told("You are signed in")
