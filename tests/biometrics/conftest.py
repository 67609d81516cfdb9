import numpy as np
import pytest

from testkit.corpus import voice
from voxseal_biometrics.audio import RATE, load


@pytest.fixture(scope="session")
def readers(speech):
    """Six seconds each of three people, with no pause at either end."""
    clips = (load(voice(name).enrollment[0]) for name in ("ls1284", "ls1320", "ls1088"))
    return [np.resize(clip[RATE // 2 : -RATE // 2], 6 * RATE) for clip in clips]
