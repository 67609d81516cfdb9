"""Sets the threshold of a system that no pack can hold, by the rules that set a pack's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import RandomState
from tqdm import tqdm

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.calibration import thresholds
from voxseal_biometrics.calibration.conditions import (
    PROBES,
    Condition,
    Speaker,
    decoded,
    enrollment_and_probes,
)
from voxseal_biometrics.calibration.recalibrate import (
    MAX_SPEAKERS,
    Speakers,
    by_speaker,
    require_rate,
    require_trials,
)
from voxseal_biometrics.detection import VoiceDetector
from voxseal_biometrics.evaluation.clips import Clip
from voxseal_biometrics.evaluation.protocol import commonest_phrase
from voxseal_biometrics.training.hearing import heard
from voxseal_biometrics.training.stored import Scale
from voxseal_biometrics.training.system import Recogniser
from voxseal_errors import AudioError, InputError

_CONDITIONS = {name: PROBES[name] for name in ("clean", "phone", "noisy room")}


def threshold_speakers(clips: Sequence[Clip], rate: float, *, phrases: bool) -> Speakers:
    """Speech that cannot support `rate` is refused here, before the slow part."""
    require_rate(rate)
    speakers = [own for own in by_speaker(commonest_phrase(clips) if phrases else clips) if len(own) > 1]
    require_trials(speakers[:MAX_SPEAKERS], rate)
    return speakers[:MAX_SPEAKERS]


def set_threshold(
    system: Recogniser, speakers: Speakers, rate: float, *, progress: bool
) -> tuple[Scale, float]:
    detector, random = VoiceDetector(), RandomState(0)

    def encoded(clips: list[Samples], condition: Condition) -> list[Any]:
        encodings = []
        for samples in clips:
            with suppress(AudioError):
                degraded = condition(samples, random)
                encodings.append(
                    system.encode(heard(degraded, detector, phrase=system.recipe.text_dependent))
                )
        return encodings

    templates, probes = {}, {name: list[tuple[int, Any]]() for name in _CONDITIONS}
    for index, own in enumerate(tqdm(speakers, "Hearing", unit="speaker", delay=1, disable=not progress)):
        enrollment, others = map(decoded, enrollment_and_probes(own))
        if encodings := encoded(enrollment, lambda samples, _: samples):
            templates[index] = system.enroll(encodings)
        for name, condition in _CONDITIONS.items():
            probes[name] += ((index, probe) for probe in encoded(others, condition))
    if len(templates) < 2 or not all(probes.values()):
        raise InputError(
            "too few of these clips hold usable speech; `voxseal embed` says what is wrong with one"
        )

    trials = []
    for name, spoken in probes.items():
        talkers, encodings = map(list, zip(*spoken, strict=True))
        scores: Any = system.score(list(templates.values()), encodings)
        trials.append(thresholds.Trials("clean", name, scores, np.array(list(templates)), np.array(talkers)))
    strangers = np.concatenate([each.scores[each.owners[:, None] != each.talkers] for each in trials])
    scale = Scale(centre=float(strangers.mean()), spread=float(strangers.std()) or 1)
    trials = [
        replace(each, scores=scale(each.scores.astype(np.float64)).astype(np.float32)) for each in trials
    ]
    return scale, thresholds.lowest_threshold([Speaker(own[0].groups) for own in speakers], trials, rate)
