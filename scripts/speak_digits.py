"""Record the digits that the web page reads out: `python -m scripts.speak_digits`."""

from pathlib import Path

import numpy as np
import soundfile

from testkit.tts import ACCENTS, Piper, espeak
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.liveness.phrase import DIGIT_WORDS

FOLDER = Path(__file__).parent.parent / "node" / "voxseal_node" / "apps" / "web" / "static" / "digits"


def main() -> None:
    english = Piper("ljspeech")
    for language, words in DIGIT_WORDS.items():
        seconds = np.zeros((len(words), RATE), np.float32)
        for second, word in zip(seconds, words, strict=True):
            if language == "en":
                samples = english.say(f"{word}.")
            else:
                samples = espeak(word, ACCENTS[language][0], "f3", speed=140, pitch=40)
            spoken = samples[: np.flatnonzero(np.abs(samples) > 0.002)[-1]]
            second[: len(spoken)] = 0.7 * spoken / np.abs(spoken).max()
        soundfile.write(FOLDER / f"{language}.mp3", seconds.ravel(), RATE)


if __name__ == "__main__":
    main()
