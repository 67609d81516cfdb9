"""Whether a recording says the digits of a challenge."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.downloads import cached, fetch
from voxseal_biometrics.liveness.hearing import WHISPER, WRITER, Listener, graph_name
from voxseal_biometrics.liveness.languages import DIGIT_WORDS
from voxseal_biometrics.liveness.search import Predict, Words, is_spoken
from voxseal_biometrics.runtime import open_session
from voxseal_errors import InputError

LANGUAGES = tuple(DIGIT_WORDS)
FITTED = Path(__file__).with_name("fitted.safetensors")


class PhraseCheck:
    """One check may serve many threads."""

    def __init__(self, threads: int | None) -> None:
        def write(path: Path) -> None:
            from voxseal_biometrics.liveness import whisper_graph

            whisper_graph.write_decoder(fetch(WHISPER), FITTED, path)

        self._listener = Listener(threads)
        self._decoder = open_session(cached(graph_name("decoder", WRITER, FITTED), write), threads)

    def says(self, samples: Samples, digits: str, *, language: str = "en") -> bool:
        """Whether `samples` say `digits`, one by one and in order, with little else."""
        if not re.fullmatch(r"[0-9]{6,12}", digits):
            raise InputError("a phrase is 6 to 12 digits from 0 to 9, with nothing between them")
        predict = self.listen(samples, language=language)
        return predict is not None and is_spoken(tuple(map(int, digits)), predict)

    def listen(self, samples: Samples, *, language: str = "en") -> Predict | None:
        """What `samples` may say, for scoring many phrases; None if they can say no phrase."""
        if language not in LANGUAGES:
            raise InputError(f"digits cannot be checked in {language!r}; choose from {', '.join(LANGUAGES)}")
        encoded = self._listener.encode(samples)
        inputs = {"encoded": encoded, "language": np.array(LANGUAGES.index(language), np.int64)}

        def predict(words: Words) -> NDArray[np.float32]:
            return np.asarray(self._decoder.run(None, inputs | {"words": np.array(words, np.int64)})[0])

        return None if encoded is None else predict


def load_phrase_check(*, threads: int | None = None) -> PhraseCheck:
    """Load the check. The first call downloads whisper-tiny (151 MB) and writes its graphs to the cache."""
    return PhraseCheck(threads)
