"""Record the digits that the web page reads out: `python -m scripts.speak_digits`. Needs espeak-ng."""

from pathlib import Path

import numpy as np
import soundfile

from biometrics.audio import RATE
from biometrics.liveness.languages import DIGIT_WORDS
from scripts.synthetic import espeak

FOLDER = Path(__file__).parent.parent / "node" / "web" / "static" / "digits"
ACCENTS = {"en": "en-us", "pt": "pt-br"}


def main() -> None:
    for language, words in DIGIT_WORDS.items():
        seconds = np.zeros((len(words), RATE), np.float32)
        for second, word in zip(seconds, words, strict=True):
            samples = espeak(word, ACCENTS.get(language, language), "f3", speed=140, pitch=40)
            spoken = samples[: np.flatnonzero(np.abs(samples) > 0.002)[-1]]
            second[: len(spoken)] = 0.8 * spoken
        soundfile.write(FOLDER / f"{language}.mp3", seconds.ravel(), RATE)


if __name__ == "__main__":
    main()
