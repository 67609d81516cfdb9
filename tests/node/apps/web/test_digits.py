import pytest

from testkit import environment, spoken_digits
from voxseal_biometrics.audio import RATE, load
from voxseal_biometrics.liveness.phrase import LANGUAGES, load_phrase_check


@pytest.fixture(scope="module")
def phrases():
    return load_phrase_check(threads=1)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_page_can_say_every_digit_intelligibly(phrases, language):
    recording = load(
        environment.ROOT / "node" / "voxseal_node" / "apps" / "web" / "static" / "digits" / f"{language}.mp3"
    )
    digits = "4071938265"
    speech = spoken_digits.joined(
        (recording[int(digit) * RATE :][: int(0.85 * RATE)] for digit in digits), pause=0
    )
    assert phrases.says(speech, digits, language=language)
