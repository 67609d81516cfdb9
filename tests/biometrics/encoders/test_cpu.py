import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.biometrics.recordings import read
from voxseal_biometrics.encoders.devices import _graph_of
from voxseal_biometrics.graphs.runtime import _signed_weights_saturate

PROGRAM = """
import sys, pathlib, numpy as np
from voxseal_biometrics.graphs.runtime import _signed_weights_saturate, open_session
samples = np.frombuffer(sys.stdin.buffer.read(), np.float32)
vector = open_session(pathlib.Path(sys.argv[1]), 1).run(None, {"samples": samples})[0][0]
print(int(_signed_weights_saturate()), *vector)
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("valgrind"), reason="needs valgrind on x86"
)
def test_a_processor_without_vnni_gives_the_same_vector(campplus, weights, speech):
    """Valgrind's virtual processor has AVX2 and nothing later."""
    samples = read()[16_000:24_000]
    graph = _graph_of(campplus.pack, weights["campplus"])
    command = ["valgrind", "-q", "--tool=none", sys.executable, "-c", PROGRAM, graph]
    saturates, *vector = np.array(subprocess.check_output(command, input=samples.tobytes()).split(), float)
    assert saturates
    assert vector @ campplus.encode([samples])[0] > 0.999


def test_a_processor_with_vnni_keeps_the_fast_weights():
    if not (about := Path("/proc/cpuinfo")).exists() or "vnni" not in about.read_text():
        pytest.skip("needs a processor with VNNI")
    assert not _signed_weights_saturate()
