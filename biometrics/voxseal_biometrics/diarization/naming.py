"""Names for the speakers that reference clips match, by the same test that a verification makes."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from voxseal_biometrics.audio import Audio
from voxseal_biometrics.channels import NAME_A_SIDE
from voxseal_biometrics.model import Model, Vector
from voxseal_biometrics.voice import Voice
from voxseal_errors import AudioError, InputError

References = Mapping[str, Sequence[Audio]]
"""Each person's name, and recordings of that person alone."""


def templates_of(references: References, model: Model) -> dict[str, Vector]:
    if not isinstance(references, Mapping):
        raise InputError('references map each name to its recordings, as in {"Ann": ["ann.wav"]}')
    templates = {}
    for name, clips in references.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError("a reference needs a name; give the person's name with their recordings")
        try:
            templates[name] = model.template(clips)
        except AudioError as error:
            # --channel belongs to the conversation, so that advice would not help here.
            cause, is_a_call, _ = str(error).partition(NAME_A_SIDE)
            advice = "give a recording of that person alone" if is_a_call else ""
            raise AudioError(f"the reference for {name!r}: {cause}{advice}") from None
    return templates


def match(speakers: Sequence[Voice], templates: Mapping[str, Vector], model: Model) -> dict[int, str]:
    """The places in `speakers` that have a name. No name is given twice, and none below the threshold."""
    if not templates:
        return {}
    names = list(templates)
    margins = model.projection.probes(speakers) @ np.array(list(templates.values())).T - model.threshold
    pairs = zip(*linear_sum_assignment(margins.clip(min=0), maximize=True), strict=True)
    return {int(speaker): names[name] for speaker, name in pairs if margins[speaker, name] >= 0}


def as_one(windows: Sequence[Voice], seconds: float) -> Voice:
    """What an encoder would make of a speaker's windows, if it heard them together."""
    embedding = np.sum([window.embedding for window in windows], axis=0)
    narrowband, contrast = np.mean([(window.narrowband, window.contrast) for window in windows], axis=0)
    return Voice(embedding / np.linalg.norm(embedding), seconds, narrowband, contrast)
