"""The verifier's checks of a recording before it is used."""

from base64 import b64encode

import numpy as np
import pytest

from testkit import spoken_digits
from testkit.environment import SPEECH
from testkit.site import Visitor
from tests.node.apps.browser import wav
from voxseal_biometrics.audio import RATE, load
from voxseal_errors import TooManyRequestsError
from voxseal_node.apps.web.messages import Recording
from voxseal_node.apps.web.recordings import RecordingChecks


def word(digit):
    return load(spoken_digits.say("fsjackson", digit))


def send(visitor, path, samples, **fields):
    return visitor.post(path, audio=b64encode(wav(samples)).decode(), **fields)


def found(visitor, samples, digit, language="en"):
    return send(visitor, "answer", samples, digit=digit, language=language).json()["seconds"]


def test_only_the_digit_that_was_asked_for_is_found(site):
    visitor, five = Visitor(site), word("5")
    assert [digit for digit in range(10) if found(visitor, five, digit)] == [5]
    sneeze = load(SPEECH / "noise" / "person-sneeze-54505.flac")
    for other in (sneeze, np.zeros(RATE), np.zeros(1)):
        assert found(visitor, other, 5) is None


def test_what_is_said_around_the_digit_is_cut_off(site):
    before, five, after = word("2"), word("5"), word("9")
    start, end = found(Visitor(site), np.concatenate([before, five, after]), 5)
    assert (start, end) == pytest.approx((len(before) / RATE, (len(before) + len(five)) / RATE), abs=0.15)


def test_joined_answers_are_understood_only_if_they_are_the_whole_phrase(site):
    def understood(said):
        reply = send(Visitor(site), "answers", word(said), digits="493017", language="en")
        return reply.json()["understood"]

    assert (understood("493017"), understood("493")) == (True, False)


@pytest.mark.parametrize(
    ("seconds", "fields"),
    [(11, {}), (1, {"digit": 10}), (1, {"language": "../en"}), (1, {"language": "en\n"})],
)
def test_an_answer_beyond_the_limits_is_refused(site, seconds, fields):
    reply = send(Visitor(site), "answer", np.zeros(seconds * RATE), **{"digit": 1, "language": "en"} | fields)
    assert 400 <= reply.status_code < 500


def test_a_client_has_only_so_many_seconds_checked_in_an_hour(site, monkeypatch):
    store, now = site.rig.verifier.provider.store, site.rig.clock()
    monkeypatch.setattr(store, "clock", lambda: now)
    checks, take = RecordingChecks(store, site.model, None, 4), Recording(audio=wav(word("0123456789")))
    checks.require_usable(take, "one account")
    with pytest.raises(TooManyRequestsError, match="4 seconds"):
        checks.require_usable(Recording(audio=b"not even decoded"), "one account")
    checks.require_usable(take, "another account")
