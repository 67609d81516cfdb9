"""Write the synthetic clips of the demo and of the tests: `python -m scripts.make_demo_clips`.

Needs the `piper-tts` package and espeak-ng.
"""

from pathlib import Path

import numpy as np

from testkit import environment
from testkit.transcoding import encoded
from testkit.tts import OTHER_VOICES, Piper, espeak, spelled
from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.liveness.phrase import DIGIT_WORDS

CLIPS = environment.ROOT / "src" / "voxseal" / "demo" / "clips"
TEST_CLIPS = environment.ROOT / "tests" / "biometrics" / "liveness" / "clips"
ENROLLMENT = ("My name is Alice. " + spelled("52719046"), spelled("0123456789"), spelled("9876543210"))
PHRASES = {"alice": ("493017", "860254", "175938", "628401", "307596"), "mallory": ("941682",)}


def main() -> None:
    environment.isolate()
    voices = {"alice": Piper("ljspeech"), "mallory": Piper("john")}
    lines = [("alice", f"enroll-{number}", text) for number, text in enumerate(ENROLLMENT, 1)]
    lines += [(person, digits, spelled(digits)) for person, phrases in PHRASES.items() for digits in phrases]
    for person, name, text in lines:
        write(voices[person].say(text), CLIPS / f"{person}-{name}.opus")
    for language in DIGIT_WORDS.keys() - {"en"}:
        samples = espeak(spelled("493017", language), language, OTHER_VOICES[0])
        write(samples, TEST_CLIPS / f"{language}-493017.opus")


def write(samples: Samples, path: Path) -> None:
    path.write_bytes(encoded(np.pad(samples, RATE // 5), "ogg", "libopus", 48_000, 24_000))


if __name__ == "__main__":
    main()
