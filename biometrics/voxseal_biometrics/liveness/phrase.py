"""Whether a recording says the digits of a challenge."""

import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.liveness.search import Predict, is_spoken
from voxseal_biometrics.liveness.whisper import WhisperDecoder, WhisperEncoder
from voxseal_errors import InputError

DIGIT_WORDS = {
    "en": ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"),
    "es": ("cero", "uno", "dos", "tres", "cuatro", "cinco", "seis", "siete", "ocho", "nueve"),
    "fr": ("zéro", "un", "deux", "trois", "quatre", "cinq", "six", "sept", "huit", "neuf"),
    "de": ("null", "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun"),
    "it": ("zero", "uno", "due", "tre", "quattro", "cinque", "sei", "sette", "otto", "nove"),
    "pt": ("zero", "um", "dois", "três", "quatro", "cinco", "seis", "sete", "oito", "nove"),
}
"""The words for 0 to 9 in each language in which a phrase can be spoken, by ISO 639-1 code."""
LANGUAGES = tuple(DIGIT_WORDS)


class EncodedSpeech:
    """A recording after the encoder, which does most of the work and needs neither the digits nor the language."""

    def __init__(self, encoded: NDArray[np.float32] | None, decoder: WhisperDecoder) -> None:
        self._encoded, self._decoder = encoded, decoder

    def says(self, digits: str, *, language: str = "en") -> bool:
        if not re.fullmatch(r"[0-9]{6,12}", digits):
            raise InputError("a phrase is 6 to 12 digits from 0 to 9, with nothing between them")
        predict = self.predictor(language=language)
        return predict is not None and is_spoken(tuple(map(int, digits)), predict)

    def predictor(self, *, language: str = "en") -> Predict | None:
        """For scoring many phrases. None if the recording can say no phrase."""
        if language not in LANGUAGES:
            raise InputError(f"digits cannot be checked in {language!r}; choose from {', '.join(LANGUAGES)}")
        if self._encoded is None:
            return None
        return partial(self._decoder.predict, self._encoded, LANGUAGES.index(language))


class PhraseCheck:
    """One check may serve many threads."""

    def __init__(self, threads: int | None) -> None:
        self._encoder, self._decoder = WhisperEncoder(threads), WhisperDecoder(threads)

    def says(self, samples: Samples, digits: str, *, language: str = "en") -> bool:
        """Whether `samples` say `digits`, one by one and in order, with little else."""
        return self.encode(samples).says(digits, language=language)

    def encode(self, samples: Samples) -> EncodedSpeech:
        return EncodedSpeech(self._encoder.encode(samples), self._decoder)


def load_phrase_check(*, threads: int | None = None) -> PhraseCheck:
    """Load the check. The first call downloads whisper-tiny (151 MB) and writes its graphs to the cache."""
    return PhraseCheck(threads)
