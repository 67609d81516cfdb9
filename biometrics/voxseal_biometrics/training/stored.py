"""Systems that cannot be exported to a pack: their threshold, their files and their use.

Such a system is stored as system.json and system.safetensors, and works with `evaluate` and `compare`.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.random import RandomState
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from tqdm import tqdm

from voxseal_biometrics.audio import Audio, Samples, load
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
from voxseal_biometrics.checkpoints import hash_of
from voxseal_biometrics.evaluation.clips import Clip
from voxseal_biometrics.evaluation.protocol import commonest_phrase
from voxseal_biometrics.pack import SYSTEM, Sha256, write_folder
from voxseal_biometrics.training.components import Scores
from voxseal_biometrics.training.corpus import extract_speech
from voxseal_biometrics.training.fusion import build_system
from voxseal_biometrics.training.recipe import Recipe
from voxseal_biometrics.training.serialisation import load_state, state_bytes
from voxseal_biometrics.training.system import Recogniser
from voxseal_biometrics.vad import VoiceDetector
from voxseal_errors import AudioError, InputError

STATE = "system.safetensors"
_DEVIATIONS = 5

_CONDITIONS = {name: PROBES[name] for name in ("clean", "phone", "noisy room")}


class ScoreScale(BaseModel):
    """Maps any back end's scores monotonically into (-1, 1), with impostor scores near 0."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: float
    spread: float = Field(gt=0)

    def __call__(self, scores: Scores) -> Scores:
        return np.asarray(np.arctan((scores - self.centre) / (_DEVIATIONS * self.spread)) * 2 / np.pi)


class SystemManifest(BaseModel):
    """The contents of system.json."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    name: str
    recipe: Recipe
    unservable: str
    scale: ScoreScale
    threshold: float
    false_accept_rate: float
    product: Sha256 | None = None
    """The licence of its source model, which any pack made from this system needs too."""
    state_sha256: Sha256 = "0" * 64


@dataclass(frozen=True)
class Template:
    """As with a model's vectors, `template @ probe` is the score."""

    system: "StoredSystem"
    enrolled: Any = field(repr=False)

    def __matmul__(self, probe: Any) -> float:
        return float(self.system.scores([self], probe)[0])


class StoredSystem:
    """Used like a model, on the CPU: accept when `template @ probe >= threshold`."""

    workers = 1

    def __init__(self, manifest: SystemManifest, recogniser: Recogniser) -> None:
        self.manifest, self.recogniser = manifest, recogniser
        self.name, self.threshold = manifest.name, manifest.threshold
        self.text_dependent = manifest.recipe.text_dependent
        self._detector = VoiceDetector()

    def embed(self, audio: Audio, *, channel: int | None = None) -> Any:
        samples = extract_speech(load(audio, channel=channel), self._detector, phrase=self.text_dependent)
        return self.recogniser.encode(samples)

    def template(self, audios: Sequence[Audio], *, channel: int | None = None) -> Template:
        if isinstance(audios, str | bytes | os.PathLike) or not audios:
            raise InputError("a template is made from a list of recordings; give one or more in a list")
        return Template(
            self, self.recogniser.enroll([self.embed(audio, channel=channel) for audio in audios])
        )

    def scores(self, templates: Sequence[Template], probe: Any) -> Scores:
        return self.manifest.scale(
            self.recogniser.score([template.enrolled for template in templates], [probe])[:, 0]
        )


def write_system(folder: Path, manifest: SystemManifest, recogniser: Recogniser) -> None:
    state = state_bytes(recogniser)
    manifest = manifest.model_copy(update={"state_sha256": hashlib.sha256(state).hexdigest()})
    # Private to its owner, since some back ends keep features of the training speakers' voices.
    write_folder(folder, {STATE: state, SYSTEM: manifest.model_dump_json(indent=2).encode() + b"\n"}, 0o700)


def load_system(folder: str | os.PathLike[str]) -> StoredSystem:
    """Load the system that `train` wrote in place of a pack."""
    folder = Path(os.path.expanduser(folder))
    try:
        manifest = SystemManifest.model_validate_json((folder / SYSTEM).read_bytes())
    except (OSError, ValidationError):
        raise InputError(
            f"{folder / SYSTEM} is missing, damaged or from a newer Voxseal; copy the system again, or upgrade"
        ) from None
    if hash_of(folder / STATE) != manifest.state_sha256:
        raise InputError(f"{folder / STATE} is not the file that {SYSTEM} names; copy the system again")
    load_state(recogniser := build_system(manifest.recipe), folder / STATE)
    return StoredSystem(manifest, recogniser.eval())


def threshold_speakers(clips: Sequence[Clip], rate: float, *, phrases: bool) -> Speakers:
    """Group the calibration clips by speaker. Raises InputError if they give too few trials for the FAR `rate`."""
    require_rate(rate)
    speakers = [
        group for group in by_speaker(commonest_phrase(clips) if phrases else clips) if len(group) > 1
    ]
    require_trials(speakers[:MAX_SPEAKERS], rate)
    return speakers[:MAX_SPEAKERS]


def fit_threshold(
    system: Recogniser, speakers: Speakers, rate: float, *, progress: bool
) -> tuple[ScoreScale, float]:
    """The score scale and the threshold for the FAR `rate`, by the rules that set a pack's threshold."""
    detector, rng = VoiceDetector(), RandomState(0)

    def encoded(clips: list[Samples], condition: Condition) -> list[Any]:
        encodings = []
        for samples in clips:
            with suppress(AudioError):
                degraded = condition(samples, rng)
                encodings.append(
                    system.encode(extract_speech(degraded, detector, phrase=system.recipe.text_dependent))
                )
        return encodings

    templates, probes = {}, {name: list[tuple[int, Any]]() for name in _CONDITIONS}
    for index, group in enumerate(
        tqdm(speakers, "Calibrating", unit="speaker", delay=1, disable=not progress)
    ):
        enrollment, others = map(decoded, enrollment_and_probes(group))
        if encodings := encoded(enrollment, lambda samples, _: samples):
            templates[index] = system.enroll(encodings)
        for name, condition in _CONDITIONS.items():
            probes[name] += ((index, probe) for probe in encoded(others, condition))
    if len(templates) < 2 or not all(probes.values()):
        raise InputError(
            "too few of the calibration clips hold usable speech",
            hint="`voxseal embed` says what is wrong with one",
        )

    trials = []
    for name, labelled in probes.items():
        probe_speakers, encodings = map(list, zip(*labelled, strict=True))
        scores: Any = system.score(list(templates.values()), encodings)
        trials.append(
            thresholds.Trials("clean", name, scores, np.array(list(templates)), np.array(probe_speakers))
        )
    impostor_scores = np.concatenate(
        [each.scores[each.template_speakers[:, None] != each.probe_speakers] for each in trials]
    )
    scale = ScoreScale(centre=float(impostor_scores.mean()), spread=float(impostor_scores.std()) or 1)
    trials = [
        replace(each, scores=scale(each.scores.astype(np.float64)).astype(np.float32)) for each in trials
    ]
    return scale, thresholds.lowest_threshold([Speaker(group[0].groups) for group in speakers], trials, rate)
