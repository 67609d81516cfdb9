"""The research layouts, made of lines of words: VoxCeleb trial lists and Kaldi data folders."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np

from voxseal_biometrics.evaluation import tables
from voxseal_biometrics.evaluation.clips import Clip, Dataset, Trials
from voxseal_biometrics.utterances import MAX_ENROLLMENT_CLIPS
from voxseal_errors import InputError

_VERDICTS = {"1": True, "0": False, "target": True, "nontarget": False}
_TRIAL = re.compile(
    r"\s*(?:[01][ \t]+\S+\.\w+[ \t]+\S+\.\w+|\S+[ \t]+\S+[ \t]+(?:non)?target)[ \t]*(?:[\r\n]|$)"
)

_Named = list[tuple[str, str, bool]]


def is_trial_list(text: str) -> bool:
    return bool(_TRIAL.match(text))


def read_trial_list(path: Path, text: str) -> Dataset:
    """Lines of `1 a.wav b.wav`, with 0 for different speakers."""
    named = _trials(path, text.replace("\\", "/"))
    names = list(dict.fromkeys(name for trial in named for name in trial[:2]))
    levels = zip(*(name.split("/")[:-1] for name in names), strict=False)
    shared = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, levels))
    folders = {name: name.split("/")[shared:-1] for name in names}
    speakers = {name: parts[0] if parts else name for name, parts in folders.items()}
    if any((speakers[a] == speakers[b]) != same for a, b, same in named):
        speakers = _linked(names, named)
    clips = {name: Clip(Path(name), speakers[name], "/".join(folders[name][1:]) or None) for name in names}
    return _dataset(path, clips, named)


def read_kaldi(folder: Path) -> Dataset:
    """wav.scp and utt2spk, and where present segments, spk2gender, utt2lang, text and trials."""
    recordings = _mapping(folder / "wav.scp")
    if command := next((name for name, source in recordings.items() if source.endswith("|")), None):
        raise InputError(
            f"{folder / 'wav.scp'} gives a command for {command!r}, and commands are never run; "
            "name the audio file itself, in any format"
        )
    segments, sexes, languages = (
        _mapping(folder / name) if (folder / name).exists() else {}
        for name in ("segments", "spk2gender", "utt2lang")
    )
    said = _lines(tables.read_text(folder / "text")) if (folder / "text").is_file() else ()
    texts = {name: tables.label(" ".join(words)) for name, *words in (line.split() for _, line in said)}
    clips = {}
    for name, speaker in _mapping(folder / "utt2spk").items():
        try:
            recording, span = _segment(segments[name]) if segments else (name, None)
            path = Path(recordings[recording])
        except (KeyError, ValueError):
            raise InputError(
                f"{folder}: {name!r} needs a valid line in wav.scp, and in segments if used"
            ) from None
        groups = tables.groups({"sex": sexes.get(speaker, ""), "language": languages.get(name, "")}, ())
        clips[name] = Clip(
            path, speaker, recording if span else None, groups, span=span, text=texts.get(name) or None
        )
    if (trials := folder / "trials").is_file():
        return _dataset(trials, clips, _trials(trials, tables.read_text(trials)))
    return Dataset(list(clips.values()))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip())


def _mapping(path: Path) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for number, line in _lines(tables.read_text(path)):
        key, *value = line.split(maxsplit=1)
        if not value or mapping.setdefault(key, value[0]) != value[0]:
            raise InputError(f"{path}, line {number}: give {key!r} exactly one value")
    return mapping


def _segment(line: str) -> tuple[str, tuple[float, float]]:
    recording, *times = line.split()
    start, end = map(float, times)
    end = math.inf if end == -1 else end
    if not 0 <= start < end:
        raise ValueError(line)
    return recording, (start, end)


def _trials(path: Path, text: str) -> _Named:
    named = []
    for number, line in _lines(text):
        match line.split():
            case [a, b, "target" | "nontarget" as verdict] | ["0" | "1" as verdict, a, b]:
                named.append((a, b, _VERDICTS[verdict]))
            case _:
                raise InputError(
                    f"{path}, line {number}: write `1 A B`, `0 A B`, `A B target` or `A B nontarget`"
                )
    return named


def _linked(names: list[str], named: _Named) -> dict[str, str]:
    """When paths do not name speakers, clips that genuine trials link are one speaker."""
    from scipy.cluster.hierarchy import DisjointSet

    speakers = DisjointSet(names)
    for a, b, same in named:
        if same:
            speakers.merge(a, b)
    return {name: speakers[name] for name in names}


def _dataset(path: Path, clips: dict[str, Clip], named: _Named) -> Dataset:
    """A trial's first side names a clip, or a speaker, who is enrolled from clips that are never probes."""
    indices = {name: index for index, name in enumerate(clips)}
    listed, probes = list(clips.values()), {probe for _, probe, _ in named}
    spare = defaultdict(list)
    for name, clip in clips.items():
        if name not in probes:
            spare[clip.speaker].append(indices[name])
    enrollments: dict[tuple[int, ...], int] = {}
    pairs = []
    for a, b, same in named:
        enrollment = (indices[a],) if a in indices else tuple(spare[a][:MAX_ENROLLMENT_CLIPS])
        if not enrollment or b not in indices:
            raise InputError(f"{path}: no clips for the trial of {a!r} and {b!r}; add them to utt2spk")
        if (listed[enrollment[0]].speaker == clips[b].speaker) != same:
            raise InputError(f"{path}: the trial of {a!r} and {b!r} contradicts the other labels; correct it")
        pairs.append((enrollments.setdefault(enrollment, len(enrollments)), indices[b]))
    sides = np.array(pairs, np.intp).reshape(-1, 2)
    return Dataset(listed, Trials(list(enrollments), sides[:, 0], sides[:, 1]))
