"""A diarization, from top to bottom. It writes nothing and sends nothing."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from voxseal_biometrics.audio import Audio
from voxseal_biometrics.diarization.clustering import MAX_SPEAKERS, Sounds, find_speakers
from voxseal_biometrics.diarization.naming import References, as_one, match, templates_of
from voxseal_biometrics.diarization.result import Diarization, Speaker, Turn
from voxseal_biometrics.diarization.tracks import SECONDS, Progress, Track, listen, runs
from voxseal_biometrics.diarization.turns import NOBODY, speakers_over
from voxseal_biometrics.model import Model
from voxseal_biometrics.voice import Voice
from voxseal_errors import InputError

Span = tuple[int, int]


def diarize(
    audio: Audio,
    model: Model,
    *,
    speakers: int | None = None,
    references: References | None = None,
    channel: int | None = None,
    progress: Progress | None = None,
) -> Diarization:
    """Who spoke when. Silence has no speakers, and is not an error.

    `speakers` is how many there are, if that is known. Those whom `references` match get their names, and the
    rest are numbered. All channels are heard, unless `channel` names one, counting from 1.
    """
    if speakers is not None and not (
        isinstance(speakers, int | np.integer) and 1 <= speakers <= MAX_SPEAKERS
    ):
        raise InputError(f"there cannot be {speakers} speakers; give 1 to {MAX_SPEAKERS}, or leave it out")
    templates = templates_of(references or {}, model)
    tracks, seconds = listen(audio, model, channel, progress)
    if not tracks:
        return Diarization(seconds, (), ())

    spans, windows = _attribute(tracks, model, speakers)
    spoken = [round(SECONDS * sum(stop - first for first, stop in own), 3) for own in spans]
    named = match([as_one(*speaker) for speaker in zip(windows, spoken, strict=True)], templates, model)
    numbered = (name for number in count(1) if (name := f"speaker{number}") not in templates)
    found = [Speaker(named.get(n) or next(numbered), spoken[n], n in named) for n in range(len(spans))]
    turns = (
        Turn(round(first * SECONDS, 3), round(stop * SECONDS, 3), speaker.name)
        for speaker, own in zip(found, spans, strict=True)
        for first, stop in own
    )
    return Diarization(seconds, tuple(found), tuple(sorted(turns)))


def _attribute(
    tracks: Sequence[Track], model: Model, speakers: int | None
) -> tuple[list[list[Span]], list[list[Voice]]]:
    """Each speaker's chunks and windows, in the order in which they first speak."""
    sounds = Sounds.of(tracks, model)
    cosines = sounds.cosines(find_speakers(sounds, model, speakers))
    ends = np.cumsum([len(track.voices) for track in tracks])
    spans: dict[int, list[Span]] = defaultdict(list)
    windows: dict[int, list[Voice]] = defaultdict(list)
    for track, own in zip(tracks, np.split(cosines, ends[:-1]), strict=True):
        who = speakers_over(track, own)
        for speaker in set(who.tolist()) - {NOBODY}:
            speaking = who == speaker
            spans[speaker] += map(tuple, (track.start + runs(speaking)).tolist())
            shares = np.array([speaking[first:stop].mean() for first, stop in track.windows])
            # Windows that straddle a change would lend a speaker some of their neighbour's voice.
            windows[speaker] += (track.voices[i] for i in np.flatnonzero(shares >= 0.8 * shares.max()))
    order = sorted(spans, key=lambda speaker: min(spans[speaker]))
    return [_united(spans[speaker]) for speaker in order], [windows[speaker] for speaker in order]


def _united(spans: Sequence[Span]) -> list[Span]:
    """One person's speech may run from one track into the next, or be in two channels at once."""
    united: list[Span] = []
    for first, stop in sorted(spans):
        if united and first <= united[-1][1]:
            united[-1] = united[-1][0], max(stop, united[-1][1])
        else:
            united.append((first, stop))
    return united
