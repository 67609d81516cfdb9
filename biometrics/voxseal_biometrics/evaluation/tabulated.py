"""Lets a system that has no vectors be evaluated as a model is."""

import threading
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import Audio
from voxseal_errors import InputError

MAX_ENROLLMENTS = 5000


class Matcher(Protocol):
    name: str
    threshold: float
    text_dependent: bool

    def template(self, audios: Sequence[Audio]) -> Any: ...

    def embed(self, audio: Audio) -> Any: ...

    def scores(self, templates: Sequence[Any], probe: Any) -> NDArray[np.float64]: ...


class Tabulated:
    """A probe's vector is its score against every template, and a template's vector picks out its own score.

    So every template is made before the first probe.
    """

    def __init__(self, matcher: Matcher, enrollments: int) -> None:
        if enrollments > MAX_ENROLLMENTS:
            raise InputError(
                f"{matcher.name} scores every probe against every enrollment, and takes at most "
                f"{MAX_ENROLLMENTS:,} of those; evaluate it on part of the data"
            )
        self.dimension = enrollments
        self._matcher, self._templates, self._lock = matcher, list[Any](), threading.Lock()

    def template(self, audios: Sequence[Audio]) -> NDArray[np.float32]:
        template, vector = self._matcher.template(audios), np.zeros(self.dimension, np.float32)
        with self._lock:
            vector[len(self._templates)] = 1
            self._templates.append(template)
        return vector

    def embed(self, audio: Audio) -> NDArray[np.float32]:
        probe, vector = self._matcher.embed(audio), np.zeros(self.dimension, np.float32)
        if self._templates:
            vector[: len(self._templates)] = self._matcher.scores(self._templates, probe)
        return vector
