"""The phrase check on the `eval` split, and on synthetic voices that it was not fitted to."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from benchmarks.figure import Figure, cpu_milliseconds, percent
from benchmarks.trials import degradations, random_phrases, spoken_phrases
from testkit import spoken_digits
from testkit.corpus import manifest_rows
from testkit.environment import SPEECH
from testkit.tts import ACCENTS, OTHER_VOICES, Piper, espeak, spelled
from voxseal_biometrics.audio import RATE, Samples, load
from voxseal_biometrics.liveness.phrase import LANGUAGES, PhraseCheck, load_phrase_check
from voxseal_biometrics.liveness.search import is_spoken

Trial = tuple[Samples, str]
"""A recording and the phrase that was asked for."""

_random = np.random.default_rng(0)


def figures(check: PhraseCheck) -> Iterator[Figure]:
    def passing(trials: Iterable[Trial], language: str = "en") -> list[bool]:
        return [check.says(samples, digits, language=language) for samples, digits in trials]

    def instead(trials: list[Trial], others: Callable[[str], list[str]], language: str = "en") -> list[bool]:
        """Each recording against other phrases than its own."""
        return [
            predict is not None and is_spoken(tuple(map(int, phrase)), predict)
            for samples, digits in trials
            for predict in [check.encode(samples).predictor(language=language)]
            for phrase in others(digits)
            if phrase != digits
        ]

    def random(count: int) -> Callable[[str], list[str]]:
        return lambda _: random_phrases(count)

    adults = spoken_phrases(200)
    children = [(samples, digits) for _, samples, digits in spoken_digits.childrens_strings("eval")]
    samples, digits = min(adults, key=lambda trial: abs(len(trial[0]) - 3 * RATE))
    yield Figure("phrase check of 3 s, ms", cpu_milliseconds(lambda: check.says(samples, digits)), at_most=40)
    yield Figure("loading the phrase check, ms", cpu_milliseconds(lambda: load_phrase_check(threads=1), 3))

    for group, trials in {"adults": adults, "children": children}.items():
        yield percent(f"right phrase, {group}", passing(trials), at_least=95)
        yield percent(f"random phrase, {group}", instead(trials, random(2400 // len(trials))), at_most=0.1)
        for wrong in (1, 2):
            altered = instead(
                trials[:60], lambda digits, wrong=wrong: [_altered(digits, wrong) for _ in range(5)]
            )
            yield percent(f"{wrong} wrong of the digits, {group}", altered)
    for name, degrade in degradations().items():
        trials = [(degrade(samples), digits) for samples, digits in adults[:60] + children]
        yield percent(f"right phrase, {name}", passing(trials))
    yield percent(f"random phrase, {name}", instead(trials, random(24)), at_most=0.1)
    yield percent("right phrase of 12 digits", passing(spoken_phrases(60, 12)))
    yield percent(
        "right phrase, a digit repeated", passing(spoken_phrases(60, manner=lambda d: d[:3] + d[2:]))
    )
    yield percent("right phrase, begun again", passing(spoken_phrases(60, manner=lambda d: d[:3] + d)))
    yield percent("a digit left out", passing(spoken_phrases(60, manner=lambda d: d[:2] + d[3:])))

    recitals = [
        load(spoken_digits.say(who, text))
        for who in spoken_digits.SPEAKERS
        for text in ("0123456789" * 3, "123" * 4)
    ]
    yield percent(
        "random phrase, reciting digits", instead([(x, "") for x in recitals], random(100)), at_most=0.1
    )
    rows = [row for row in manifest_rows("read/", "eval") if not row["label"]][::8] + manifest_rows(
        "noise/", "eval"
    )
    others = [(load(SPEECH / row["path"]), "") for row in rows] + [(np.zeros(3 * RATE, np.float32), "")]
    unrelated = (
        hit for n, language in enumerate(LANGUAGES) for hit in instead(others[n::6], random(10), language)
    )
    yield percent("silence, noise or other speech", unrelated, at_most=0)

    lifelike = [Piper("ljspeech"), Piper("john")]
    for language in LANGUAGES:
        phrases = list(enumerate(random_phrases(32)))
        trials = [
            (espeak(spelled(d, language), ACCENTS[language][0], OTHER_VOICES[n % 8]), d) for n, d in phrases
        ]
        yield percent(f"right phrase, {language}, espeak-ng", passing(trials, language))
        trials = [(lifelike[n % 2].say(spelled(d, language), language), d) for n, d in phrases[:16]]
        yield percent(f"right phrase, {language}, English Piper voices", passing(trials, language))


def _altered(digits: str, count: int) -> str:
    numbers = np.array(list(map(int, digits)))
    numbers[_random.choice(len(digits), count, replace=False)] += _random.integers(1, 10, count)
    return "".join(map(str, numbers % 10))
