"""Diarization of conversations that are joined from read speech, which is much easier than a real meeting."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from benchmarks.diarize.conversations import (
    MIXED,
    OVERLAPPING,
    STYLES,
    Conversation,
    conversations,
    sessions,
)
from benchmarks.diarize.scoring import Pair, annotation, counted_rightly, der, turns_of
from benchmarks.figure import Figure, percent
from benchmarks.trials import degradations
from testkit.environment import SPEECH
from voxseal_biometrics.audio import RATE, Samples, load
from voxseal_biometrics.diarization.diarize import diarize
from voxseal_biometrics.model import Model

_ECHO = 0.1


def figures(model: Model, weaker: Model, split: str) -> Iterator[Figure]:
    model = _memoized(model)

    def both_ways(talks: Iterable[Conversation]) -> dict[str, list[Pair]]:
        found: dict[str, list[Pair]] = {"known": [], "unknown": []}
        for talk in talks:
            audio = talk.mixed(), RATE
            found["known"].append((talk.turns, diarize(audio, model, speakers=len(talk.voices))))
            found["unknown"].append((talk.turns, diarize(audio, model)))
        return found

    runs = {name: both_ways(conversations(split, STYLES[name], seed)) for seed, name in enumerate(STYLES)}
    overlapping = both_ways(conversations(split, OVERLAPPING, 4))
    for count in ("known", "unknown"):
        pairs = list(chain.from_iterable(run[count] for run in runs.values()))
        yield Figure(
            f"read speech: DER, count {count}, % over {len(pairs)} conversations", der(pairs), at_most=5
        )
        yield from (Figure(f"  {name}", der(run[count])) for name, run in runs.items())
        yield Figure(f"read speech: DER with overlap, count {count}, %", der(overlapping[count]))
    yield Figure("  overlap left unscored", der(overlapping["unknown"], skip_overlap=True))
    yield percent("speakers counted rightly", (counted_rightly(*pair) for pair in pairs))
    monologues = (
        np.concatenate([load(SPEECH / path) for path in own[0][:8]]) for own in sessions(split).values()
    )
    yield percent(
        "one speaker found to be one", (len(diarize((x, RATE), model).speakers) == 1 for x in monologues)
    )

    talks = list(conversations(split, MIXED, 6, (2, 3, 4, 5)))
    for name in ("by phone", "in a hall with noise at 5 dB"):
        degrade = degradations()[name]
        pairs = [(talk.turns, diarize((degrade(talk.mixed()), RATE), model)) for talk in talks]
        yield Figure(f"read speech: DER {name}, count unknown, %", der(pairs))
    pairs = [(talk.turns, diarize((talk.mixed(), RATE), weaker)) for talk in talks]
    yield Figure(f"read speech: DER of {weaker.name}, count unknown, %", der(pairs))
    calls = conversations(split, OVERLAPPING, 7, (2,) * 5)
    pairs = [(talk.turns, diarize((_call(talk), RATE), model)) for talk in calls]
    yield Figure("read speech: DER on stereo calls with overlap and echo, count unknown, %", der(pairs))
    yield from _naming(model, split)


def _naming(model: Model, split: str) -> Iterator[Figure]:
    """References from another day, for half of those present and for as many who are absent."""
    readers = {who: own[1][:3] for who, own in sessions(split).items() if own[1:]}
    right, wrong = [], []
    for talk in conversations(split, MIXED, 8, (4, 4, 6, 6, 6, 6)):
        if present := [who for who in talk.voices if who in readers][::2]:
            absent = [who for who in readers if who not in talk.voices][: len(present)]
            references = {who: [SPEECH / path for path in readers[who]] for who in present + absent}
            found = diarize((talk.mixed(), RATE), model, references=references)
            named = {speaker.name for speaker in found.speakers if speaker.named}
            hypothesis = annotation(turns_of(found))
            for who in talk.voices:
                name = hypothesis.argmax(annotation(talk.turns).label_timeline(who))
                if who in present:
                    right.append(name == who)
                wrong.append(name in named and name != who)
    yield percent("speakers with a reference who get their name", right)
    yield percent("speakers who get another's name", wrong)


def _call(talk: Conversation) -> Samples:
    """Each side hears the other 20 dB down and 60 ms late."""
    by_phone = degradations()["by phone"]
    sides = np.stack([by_phone(voice) for voice in talk.voices.values()], axis=1)
    return sides + _ECHO * np.roll(sides[:, ::-1], RATE * 60 // 1000, axis=0)


def _memoized(model: Model) -> Model:
    """The same model, which encodes a window once however often a conversation is diarized."""
    encode = lru_cache(2000)(lambda clip: model.encode([np.frombuffer(clip, np.float32)])[0])
    return Model(model.pack, lambda clips: np.stack([encode(clip.tobytes()) for clip in clips]), workers=1)
