"""Whether one person speaks in a recording, so that a stranger's phrase cannot be joined to the holder's voice.

The answer depends on the recording and the model alone. No template plays a part, so it tells nothing of one.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.model import Model, Vector
from voxseal_biometrics.projection import Matrix
from voxseal_biometrics.speech import Detection, Speech
from voxseal_biometrics.voice import Voice, probe_voice, probe_voices
from voxseal_errors import AudioError

_PIECE_CHUNKS = 24
_MIN_CHUNKS = 44
"""Under 1.4 s, there is no room for both a phrase and another voice."""
_FEW_PIECES, _SURELY_ONE = 4, 0.22
"""Most honest answers are this short and agree this well across the division, and are spared a second pass."""
_MARGIN, _MARGIN_SLOPE, _FULL_SECONDS = 0.13, 0.17, 1.9
"""A model's agreement allows for another day and another microphone, which one recording has no need of. So
more is asked for: the whole margin where both parts are long enough to tell, and less where one is shorter."""


def embed_one_speaker(model: Model, samples: Samples) -> Vector:
    """`model.embed` and then `require_one_speaker`, with one voice detection for both."""
    detection = Detection(samples, model.detector)
    speech = detection.speech()
    _require(_oneness(model, detection))
    probe: Vector = model.projection.probes([probe_voice(speech, model.encode)])[0]
    return probe


def require_one_speaker(model: Model, samples: Samples) -> None:
    """Raises AudioError if a second person speaks a substantial part."""
    _require(oneness(model, samples))


def oneness(model: Model, samples: Samples) -> float:
    """Negative when the two most different parts of the speech seem to be two people."""
    return _oneness(model, Detection(samples, model.detector))


def _require(margin: float) -> None:
    if margin < 0:
        raise AudioError(
            "more than one person seems to be speaking; "
            "record it again with one person only, away from other voices, a radio or a television"
        )


def _oneness(model: Model, detection: Detection) -> float:
    chunks = detection.all_that_is_heard()
    if len(chunks) < _MIN_CHUNKS:
        return np.inf
    pieces = np.array_split(chunks, round(len(chunks) / _PIECE_CHUNKS))
    voices = _voices(model, pieces)
    odd = _oddest_run(model.projection.directions(voices))
    if len(pieces) <= _FEW_PIECES and model.projection.agreement(voices)[odd][:, ~odd].mean() > _SURELY_ONE:
        return np.inf
    if len(pieces) > 2:
        # A part heard whole says far more than the mean of its pieces.
        voices = _voices(
            model, [np.vstack([pieces[i] for i in np.flatnonzero(part)]) for part in (odd, ~odd)]
        )
    shorter = min(_FULL_SECONDS, *(voice.seconds for voice in voices))
    margin = _MARGIN + _MARGIN_SLOPE * np.log(shorter / _FULL_SECONDS)
    return float(model.projection.agreement(voices)[0, 1] - margin)


def _voices(model: Model, parts: Sequence[Samples]) -> list[Voice]:
    return probe_voices([Speech.of(part.ravel(), part.size / RATE) for part in parts], model.encode)


def _oddest_run(directions: Matrix) -> NDArray[np.bool_]:
    """The row of pieces that differs most from the rest. One that reaches the end is the rest of another."""
    count = len(directions)
    # One piece among many may be a cough, and is too short for a phrase.
    least = 1 if count <= _FEW_PIECES else 2
    start, stop = np.triu_indices(count, least)
    start, stop = start[stop - start <= count - least], stop[stop - start <= count - least]
    sums = np.vstack([0 * directions[0], (directions - directions.mean(0)).cumsum(0)])
    scatter = np.square(sums[stop] - sums[start]).sum(1) / ((stop - start) * (count - stop + start))
    best = scatter.argmax()
    return np.asarray((np.arange(count) >= start[best]) & (np.arange(count) < stop[best]))
