"""A recording as every system hears it, in training and afterwards."""

import numpy as np

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.detection import VoiceDetector
from voxseal_biometrics.speech import find_speech
from voxseal_errors import AudioError

SHORTEST = RATE // 2
LONGEST = 12 * RATE
_LEVEL = 0.07


def heard(samples: Samples, detector: VoiceDetector, *, phrase: bool = False) -> Samples:
    """The speech in it, as a pack's encoder is given it. Raises AudioError if there is none.

    A fixed `phrase` may be one word, too short for voice detection, and is only levelled.
    """
    if not phrase:
        samples = find_speech(samples, detector).samples
    elif len(samples) and (spread := samples.std()) > 1e-7:
        samples = (samples - samples.mean()) * (_LEVEL / spread)
    else:
        raise AudioError("the recording is silent; check that the microphone is on, and record it again")
    if not phrase and len(samples) >= SHORTEST:
        return samples
    samples = np.pad(samples[:LONGEST], (0, max(0, SHORTEST - len(samples))))
    # Features take logarithms, which true silence would break.
    return np.asarray(samples + np.random.RandomState(0).normal(0, _LEVEL / 300, len(samples)), np.float32)
