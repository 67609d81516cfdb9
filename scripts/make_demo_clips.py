"""Write the demo's synthetic clips: `python -m scripts.make_demo_clips`. Needs the `piper-tts` package."""

import numpy as np

from biometrics.audio import RATE
from scripts.synthetic import Piper, spelled
from tests import environment
from tests.copies import encoded

CLIPS = environment.ROOT / "voxseal" / "demo" / "clips"
ENROLLMENT = (
    "Hello, my name is Alice, and this is the voice that I would like to enroll.",
    "Nobody keeps a whole copy of it, and I can take my consent back at any time.",
    spelled("0123456789"),
)
PHRASES = {"alice": ("493017", "860254", "175938", "628401", "307596"), "mallory": ("941682",)}


def main() -> None:
    environment.isolate()
    voices = {"alice": Piper("ljspeech"), "mallory": Piper("john")}
    lines = [("alice", f"enroll-{number}", text) for number, text in enumerate(ENROLLMENT, 1)]
    lines += [(person, digits, spelled(digits)) for person, phrases in PHRASES.items() for digits in phrases]
    for person, name, text in lines:
        samples = np.pad(voices[person].say(text), RATE // 5)
        (CLIPS / f"{person}-{name}.opus").write_bytes(encoded(samples, "ogg", "libopus", 48_000, 24_000))


if __name__ == "__main__":
    main()
