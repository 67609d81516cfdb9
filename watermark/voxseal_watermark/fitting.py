"""The long part of marking, which is all done before the pairing can be known."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import RandomState
from numpy.typing import NDArray
from tqdm import tqdm

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.model import Model
from voxseal_errors import AudioError, InputError
from voxseal_watermark.claims import MAX_SETS
from voxseal_watermark.host import Host
from voxseal_watermark.pairing import PANEL
from voxseal_watermark.search import find_triggers, responses, survey
from voxseal_watermark.triggers import Triggers, render
from voxseal_watermark.workspace import Panels
from voxseal_watermark.writing import Panel


@dataclass(frozen=True)
class Effort:
    recordings: int = 1000
    """The most that are read."""
    clips: int = 3000
    """Cut from those, to learn what the mark must leave alone."""
    steps: int = 60
    draws: int = 12
    """Carriers over which a trigger's effect is averaged."""
    sets: int = 2
    """Each has one panel that proves ownership and one that traces copies. All but the first are the reserve."""
    fidelity: float | None = None
    """The least mean cosine on held-out speech, if not the model's usual one."""

    def __post_init__(self) -> None:
        counts = self.recordings, self.clips, self.steps, self.draws, self.sets
        if (
            min(counts) < 1
            or self.sets > MAX_SETS
            or not (self.fidelity is None or 0 < self.fidelity <= 0.9999)
        ):
            raise InputError(f"choose counts from 1, up to {MAX_SETS} sets, and a fidelity up to 0.9999")


QUICK = Effort(recordings=60, clips=320, steps=18, draws=6, sets=1, fidelity=0.95)
"""The least that still gives a proof. It is for rehearsing: a faint mark, with no reserve."""


def fit_panels(host: Host, model: Model, carriers: Sequence[Samples], effort: Effort, key: bytes) -> Panels:
    """`model` serves the same weights as `host` holds."""
    random = RandomState(np.frombuffer(key, np.uint32))
    ordinary = survey(host, carriers, effort.clips, random)
    triggers = find_triggers(host, ordinary, carriers, 2 * effort.sets * PANEL, effort.steps, random)
    heard = responses(host, torch.tensor(triggers, dtype=torch.float32), carriers, effort.draws, random)
    detectors = ordinary.detectors(heard).cpu().numpy()
    outputs = (heard - ordinary.mean).cpu().numpy() @ host.weight.T
    panels = []
    for first in tqdm(range(0, len(triggers), PANEL), "Comparing triggers", unit="panel", delay=1):
        own = slice(first, first + PANEL)
        likeness, shared = _likeness(model, triggers[own], carriers[: effort.draws]), outputs[own].mean(0)
        panels.append(Panel(triggers[own], detectors[own], outputs[own] - shared, shared, likeness))
    return Panels(model.description_hash.hex(), host.weight_name, panels[::2], panels[1::2])


def _likeness(model: Model, triggers: Triggers, carriers: Sequence[Samples]) -> NDArray[np.float64]:
    each = []
    for carrier in carriers:
        with suppress(AudioError):
            each.append([model.embed((samples, RATE)) for samples in render(carrier[: 3 * RATE], triggers)])
    if not each:
        raise InputError("under the triggers, no speech is heard in these recordings; bring clearer ones")
    pushes = np.mean(each, axis=0, dtype=np.float64)
    pushes -= pushes.mean(0)
    return np.asarray(pushes @ pushes.T)
