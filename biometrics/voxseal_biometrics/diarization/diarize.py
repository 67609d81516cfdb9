"""A diarization, from top to bottom. It writes nothing and sends nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from voxseal_biometrics.audio import Audio
from voxseal_biometrics.channels import CHOOSE_A_CHANNEL
from voxseal_biometrics.diarization.clustering import (
    MAX_SPEAKERS,
    NON_SPEECH,
    Clusters,
    find_speakers,
    resegment,
)
from voxseal_biometrics.diarization.result import Diarization, Speaker, Turn
from voxseal_biometrics.diarization.tracks import SECONDS, Progress, Track, extract_tracks, runs
from voxseal_biometrics.model import Model, Vector
from voxseal_biometrics.utterances import Utterance
from voxseal_errors import AudioError, InputError

Span = tuple[int, int]

References = Mapping[str, Sequence[Audio]]
"""Each person's name, and recordings of that person alone."""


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
    rest are numbered. All channels are used, unless `channel` names one, counting from 1.
    """
    if speakers is not None and not (
        isinstance(speakers, int | np.integer) and 1 <= speakers <= MAX_SPEAKERS
    ):
        raise InputError(f"there cannot be {speakers} speakers; give 1 to {MAX_SPEAKERS}, or leave it out")
    templates = _reference_templates(references or {}, model)
    tracks, seconds = extract_tracks(audio, model, channel, progress)
    if not tracks:
        return Diarization(seconds, (), ())

    spans, windows = _assign(tracks, model, speakers)
    spoken = [round(SECONDS * sum(stop - first for first, stop in own), 3) for own in spans]
    named = _match([_pooled(*speaker) for speaker in zip(windows, spoken, strict=True)], templates, model)
    numbered = (name for number in count(1) if (name := f"speaker{number}") not in templates)
    found = [Speaker(named.get(n) or next(numbered), spoken[n], n in named) for n in range(len(spans))]
    turns = (
        Turn(round(first * SECONDS, 3), round(stop * SECONDS, 3), speaker.name)
        for speaker, own in zip(found, spans, strict=True)
        for first, stop in own
    )
    return Diarization(seconds, tuple(found), tuple(sorted(turns)))


def _assign(
    tracks: Sequence[Track], model: Model, speakers: int | None
) -> tuple[list[list[Span]], list[list[Utterance]]]:
    """Each speaker's chunks and windows, in the order in which they first speak."""
    embedded = Clusters.of(tracks, model)
    cosines = embedded.cosines(find_speakers(embedded, model, speakers))
    ends = np.cumsum([len(track.utterances) for track in tracks])
    spans: dict[int, list[Span]] = defaultdict(list)
    windows: dict[int, list[Utterance]] = defaultdict(list)
    for track, own in zip(tracks, np.split(cosines, ends[:-1]), strict=True):
        who = resegment(track, own)
        for speaker in set(who.tolist()) - {NON_SPEECH}:
            speaking = who == speaker
            spans[speaker] += map(tuple, (track.start + runs(speaking)).tolist())
            shares = np.array([speaking[first:stop].mean() for first, stop in track.windows])
            # Windows that straddle a change would mix the neighbour's voice into the speaker's.
            windows[speaker] += (track.utterances[i] for i in np.flatnonzero(shares >= 0.8 * shares.max()))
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


def _reference_templates(references: References, model: Model) -> dict[str, Vector]:
    if not isinstance(references, Mapping):
        raise InputError('references map each name to its recordings, as in {"Ann": ["ann.wav"]}')
    templates = {}
    for name, clips in references.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError("a reference needs a name; give the person's name with their recordings")
        try:
            templates[name] = model.template(clips)
        except AudioError as error:
            # Only the conversation's channel can be chosen, so that advice would not help here.
            cause, is_a_call, _ = str(error).partition(CHOOSE_A_CHANNEL)
            advice = "give a recording of that person alone" if is_a_call else ""
            raise AudioError(f"the reference for {name!r}: {cause}{advice}") from None
    return templates


def _match(speakers: Sequence[Utterance], templates: Mapping[str, Vector], model: Model) -> dict[int, str]:
    """Names by index in `speakers`, by a verification's test. None is given twice, or below the threshold."""
    if not templates:
        return {}
    names = list(templates)
    margins = model.projection.probes(speakers) @ np.array(list(templates.values())).T - model.threshold
    pairs = zip(*linear_sum_assignment(margins.clip(min=0), maximize=True), strict=True)
    return {int(speaker): names[name] for speaker, name in pairs if margins[speaker, name] >= 0}


def _pooled(windows: Sequence[Utterance], seconds: float) -> Utterance:
    """An estimate of what the encoder would give for all of a speaker's windows together."""
    embedding = np.sum([window.embedding for window in windows], axis=0)
    narrowband, dynamic_range = np.mean([(each.narrowband, each.dynamic_range) for each in windows], axis=0)
    return Utterance(embedding / np.linalg.norm(embedding), seconds, narrowband, dynamic_range)
