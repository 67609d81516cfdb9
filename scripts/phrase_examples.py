"""What the phrase check is fitted to: the `train` split and espeak-ng, recombined and degraded.

Most other words come from the voices that also say digits, so that the fit cannot tell the two apart by who is
speaking.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import ndimage, signal

from testkit.corpus import manifest_rows
from testkit.environment import SPEECH
from testkit.tts import ACCENTS, FITTED_VOICES, espeak
from voxseal_biometrics.audio import RATE, Samples, load
from voxseal_biometrics.degrade import by_another_microphone, by_phone, in_room, with_noise
from voxseal_biometrics.liveness.phrase import DIGIT_WORDS
from voxseal_biometrics.liveness.search import OTHER

Utterance = tuple[Samples, list[int]]
"""Speech, and each of its words as a digit or OTHER."""


def load_utterance(row: dict[str, str]) -> Utterance:
    return load(SPEECH / row["path"]), _classes(row["transcript"].lower().split(), "en")


def split_words(samples: Samples, words: list[int]) -> list[Utterance]:
    """Cut at the pauses. If no level of quiet gives as many parts as there are words, give nothing."""
    hop = RATE // 100
    level = 10 * np.log10(ndimage.uniform_filter1d(samples.astype(float) ** 2, 3 * hop)[::hop].clip(1e-12))
    for depth in range(32, 14, -2):
        loud = ndimage.binary_closing(level > level.max() - depth, np.ones(8, bool))
        runs = [run for (run,) in ndimage.find_objects(ndimage.label(loud)[0]) if run.stop - run.start >= 14]
        if len(runs) == len(words) and all(run.stop - run.start < 95 for run in runs):
            between = [(a.stop + b.start) // 2 for a, b in pairwise(runs)]
            cuts = zip(runs, [0, *between], [*between, len(level)], words, strict=True)
            return [
                (samples[max(start, run.start - 15) * hop : min(stop, run.stop + 20) * hop], [word])
                for run, start, stop, word in cuts
            ]
    return []


class Examples:
    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        rows = manifest_rows("read/so", "train")
        digit_speakers = {row["speaker"] for row in rows if row["label"]}
        self._strings = [load_utterance(row) for row in rows if row["label"]]
        self._digits = [word for string in self._strings for word in split_words(*string)]
        self._sentences = [
            load_utterance(row) for row in rows if row["speaker"] in digit_speakers and not row["label"]
        ]
        readings = (
            load_utterance(row) for row in manifest_rows("read/ls", "train") if float(row["seconds"]) < 4
        )
        self._readings = [(samples, words) for samples, words in readings if set(words) == {OTHER}]
        self._words = sorted({word for row in rows for word in row["transcript"].lower().split()})

    def __iter__(self) -> Iterator[tuple[str, Utterance]]:
        """An endless series, each with its language."""
        while True:
            real = self._rng.random() < 0.5
            language = "en" if real else str(self._rng.choice(list(DIGIT_WORDS)))
            samples, words = self._real() if real else self._synthetic(language)
            if self._rng.random() < 0.1:
                samples, words = self._with_another_speaker(samples, words)
            yield language, (self._degraded(samples), words)

    def _real(self) -> Utterance:
        rng = self._rng
        source, count = (self._digits, rng.integers(3, 15)) if rng.random() < 0.6 else (self._strings, 2)
        parts = [source[i] for i in rng.integers(len(source), size=count)]
        if rng.random() < 0.15:
            parts = parts[: rng.integers(6)]
            parts.insert(rng.integers(len(parts) + 1), self._sentences[rng.integers(len(self._sentences))])
        pause = int(rng.integers(1, RATE // 3))
        samples = np.concatenate([np.pad(x / np.abs(x).max(), (0, rng.integers(pause))) for x, _ in parts])
        # Only children say digits in this split. Slowing them down lowers their voices to an adult's, and
        # dropping stretches then restores the pace.
        slower = int(rng.integers(19, 31))
        samples = _time_stretch(signal.resample_poly(samples, slower, 20), slower / 20 * rng.uniform(1, 1.7))
        return samples, [word for _, words in parts for word in words]

    def _synthetic(self, language: str) -> Utterance:
        rng = self._rng
        words = [DIGIT_WORDS[language][digit] for digit in rng.integers(10, size=rng.integers(3, 15))]
        if rng.random() < 0.25:
            index = rng.integers(len(words) + 1)
            words[index:index] = rng.choice(self._words, rng.integers(1, 5))
        breaks = rng.random(len(words)) < rng.choice([0, 0.3, 1])
        text = " ".join(word + "," * int(pause) for word, pause in zip(words, breaks, strict=True))
        speed, pitch = int(rng.integers(110, 200)), int(rng.integers(25, 75))
        samples = espeak(
            text, rng.choice(ACCENTS[language]), rng.choice(FITTED_VOICES), speed=speed, pitch=pitch
        )
        return samples, _classes(words, language)

    def _with_another_speaker(self, samples: Samples, words: list[int]) -> Utterance:
        """One person's digits must not vouch for a sentence in the voice of another."""
        reading, read = self._readings[self._rng.integers(len(self._readings))]
        reading = reading * samples.std() / reading.std()
        if self._rng.random() < 0.6:
            return np.r_[samples, reading], words + read
        return np.r_[reading, samples], read + words

    def _degraded(self, samples: Samples) -> Samples:
        rng, random = self._rng, np.random.RandomState(self._rng.integers(2**32))
        samples = by_another_microphone(samples, random)
        if rng.random() < 0.25:
            samples = in_room(samples, random)
        if rng.random() < 0.4:
            samples = with_noise(samples, random, rng.uniform(5, 30))
        if rng.random() < 0.2:
            return by_phone(samples, random)
        return load((signal.resample_poly(samples, 1, 2), RATE // 2)) if rng.random() < 0.2 else samples


def _classes(words: list[str], language: str) -> list[int]:
    return [DIGIT_WORDS[language].index(word) if word in DIGIT_WORDS[language] else OTHER for word in words]


def _time_stretch(samples: Samples, factor: float) -> Samples:
    """Faster at the same pitch, by overlapping windows where their waveforms agree (WSOLA)."""
    hop, tolerance = 240, 120
    padded, window = np.pad(samples, (tolerance, 8 * hop)), signal.get_window("hann", 2 * hop)
    offsets = np.arange(0, len(samples), hop * factor).astype(int)
    out, continuation = np.zeros((len(offsets) + 1) * hop, np.float32), tolerance
    for number, offset in enumerate(offsets):
        correlation = np.correlate(
            padded[offset : offset + 2 * tolerance + hop], padded[continuation : continuation + hop]
        )
        start = offset + int(correlation.argmax())
        out[number * hop : (number + 2) * hop] += window * padded[start : start + 2 * hop]
        continuation = start + hop
    return out
